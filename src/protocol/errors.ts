/** The JSON-RPC error codes that Tieline sends. */
export const ErrorCode = {
  ParseError: -32700,
  InvalidRequest: -32600,
  MethodNotFound: -32601,
  InvalidParams: -32602,
  InternalError: -32603,
  HeaderMismatch: -32020,
  MissingRequiredClientCapability: -32021,
  UnsupportedProtocolVersion: -32022,
  // Tieline's own lie outside the range that JSON-RPC reserves. Each ends in the HTTP status of the same meaning.
  Unauthorized: -31401,
  PaymentRequired: -31402,
  Forbidden: -31403,
  RateLimited: -31429,
  Unavailable: -31503,
} as const;

/** The `error` member of a JSON-RPC response. */
export interface ErrorObject {
  code: number;
  message: string;
  data?: unknown;
}

/** The status and headers of an HTTP response that carries an error. */
export interface HttpStatus {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
}

/**
 * A failure that the model reads. Thrown from a tool, its message becomes an `isError` result, so say what was
 * wrong and what would work.
 */
export class ToolError extends Error {
  override readonly name = 'ToolError';
}

/** A JSON-RPC error. Thrown from a handler it crosses the wire as it is, and a client throws the one it receives. */
export class ProtocolError extends Error {
  override readonly name = 'ProtocolError';
  readonly code: number;
  readonly data: unknown;
  /** How an HTTP transport answers, if its response has not begun. */
  readonly http: HttpStatus | undefined;

  constructor(code: number, message: string, data?: unknown, http?: HttpStatus) {
    super(message);
    this.code = code;
    this.data = data;
    this.http = http;
  }

  toJSON(): ErrorObject {
    return { code: this.code, message: this.message, data: this.data };
  }
}

/** A local failure, which never crosses the wire. Branch on `code`, which is stable; the message is for people. */
export class TielineError extends Error {
  override readonly name = 'TielineError';
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function invalidParams(message: string, data?: unknown): ProtocolError {
  return new ProtocolError(ErrorCode.InvalidParams, message, data);
}

/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
