import { ExitCode, interruptedError } from './exit.ts';

let controller: AbortController | undefined;

/**
 * A signal that aborts at the first Ctrl-C, SIGTERM or SIGHUP, so that a command can cancel its work and end its
 * servers. Its reason, thrown from a command, gives exit code 130. The second one ends the process at once.
 */
export function interruption(): AbortSignal {
  if (!controller) {
    controller = new AbortController();
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, interrupt);
  }
  return controller.signal;
}

/** Does what Ctrl-C does. */
export function interrupt(): void {
  if (controller?.signal.aborted) process.exit(ExitCode.Interrupted);
  controller?.abort(interruptedError());
}
