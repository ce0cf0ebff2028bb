import { TransportError, HostFailedError, InternalError, UnavailableError } from "./errors.js";
import { sleep } from "./transport.js";

const RECONNECT_FOR_MS = 5 * 60_000;
const RECONNECT_EVERY_MS = 500;
/** A stream that is followed sends a keepalive every 15 seconds, so one that is silent for this long is lost. */
export const SILENCE_MS = 60_000;

/** Decides whether a stream that was working is worth opening again. */
export class Reconnector {
  #heard: number | undefined;

  /** Notes that a connection was made. Only the first counts: a stream that fails after each start is not working. */
  connected(): void {
    this.#heard ??= Date.now();
  }

  /** Notes that the appliance works. */
  heard(): void {
    this.#heard = Date.now();
  }

  /** Waits before the next try, or throws the error if there should be none. */
  async after(error: unknown, signal: AbortSignal | undefined): Promise<void> {
    const transient = [TransportError, UnavailableError, HostFailedError, InternalError].some((kind) => error instanceof kind);
    if (!transient || this.#heard === undefined || Date.now() - this.#heard > RECONNECT_FOR_MS) throw error;
    await sleep(RECONNECT_EVERY_MS, signal);
  }
}
