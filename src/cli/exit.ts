import { CommanderError } from 'commander';
import { messageOf, ProtocolError, TielineError } from '../protocol/errors.ts';
import { withFlagNames } from './flag-names.ts';
import { note, paintNote, safe, safeJson, safeLine } from './terminal/output.ts';

export const ExitCode = {
  Success: 0,
  /** The work was done, and its outcome is bad: the tool reported an error, a check found one, or a cap was reached. */
  ReportedError: 1,
  Usage: 2,
  /** The connection or the protocol failed. */
  Failure: 3,
  /** What a shell reports for Ctrl-C. */
  Interrupted: 130,
} as const;

/** The codes of the errors that the user mends by changing the command or its files, and not by trying again. */
const USAGE_CODES =
  /^(USAGE|MISSING_[A-Z_]+|INVALID_(CONFIG|OPTION|TARGET|DOCUMENT)|SERVER_DISABLED|NEEDS_APPROVAL|PAYMENT_REFUSED)$/;

/** The codes that TLS gives for a certificate of an unknown authority. */
const UNTRUSTED = /SELF_SIGNED|^UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)/;

/** An error in what the user typed. Thrown from a command, it is printed and gives exit code 2. */
export function usageError(message: string, cause?: unknown): TielineError {
  return new TielineError('USAGE', message, { cause });
}

/** What ends a command when the user presses Ctrl-C. */
export function interruptedError(): TielineError {
  return new TielineError('INTERRUPTED', 'Cancelled.');
}

/** Prints why a command failed, and gives its exit code. */
export function reportFailure(error: unknown, hide = (text: string): string => text): number {
  // Commander has already printed its own errors, and its help.
  if (error instanceof CommanderError) return error.exitCode === 0 ? ExitCode.Success : ExitCode.Usage;
  if (error instanceof TielineError && error.code === 'INTERRUPTED') {
    note(error.message);
    return ExitCode.Interrupted;
  }
  note(`${paintNote('red', 'error:')} ${safe(hide(describeFailure(error)))}`);
  const code = error instanceof TielineError ? error.code : '';
  if (code === 'TASK_CANCELLED') return ExitCode.ReportedError;
  return USAGE_CODES.test(code) ? ExitCode.Usage : ExitCode.Failure;
}

/** The message, and then whatever its causes add: "fetch failed" alone helps nobody. */
export function describeFailure(error: unknown): string {
  if (error instanceof ProtocolError) {
    const data = error.data === undefined ? '' : `\n  ${safeLine(safeJson(error.data), 2000)}`;
    return `${error.message} (the server's error ${error.code})${data}`;
  }
  let text = messageOf(error);
  const seen = new Set<unknown>();
  for (let cause = error; cause instanceof Error && !seen.has(cause); cause = cause.cause) {
    seen.add(cause);
    if (!text.includes(cause.message) && cause.message !== 'fetch failed') text += `\n  because: ${cause.message}`;
    if (UNTRUSTED.test(String((cause as NodeJS.ErrnoException).code)))
      text += '\nIf its certificate comes from an authority of your own, name that with --ca FILE.';
  }
  return withFlagNames(text);
}
