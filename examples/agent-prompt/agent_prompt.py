"""Runs Claude Code on a prompt, in a sandbox that never holds the API key."""

import os
import sys

from ingle import Ingle, IngleError, SandboxFailedError


def run(ingle: Ingle, key: str, prompt: str) -> int:
    try:
        sandbox = ingle.sandboxes.create(
            template="claude-code",
            # The guest gets a stand-in, which the broker swaps for the key on the way out.
            inline_secrets={"ANTHROPIC_API_KEY": {"preset": "anthropic", "value": key}},
            egress={"allow": [{"host": "api.anthropic.com"}]},
            metadata={"example": "agent-prompt"},
            # These clean up if this script is killed.
            pause_when_idle_seconds=600,
            delete_after_paused_seconds=3600,
        )
    except SandboxFailedError as error:
        ingle.sandboxes.delete(error.sandbox.id)
        raise

    try:
        result = sandbox.run_agent(prompt, timeout_seconds=1800).wait(
            on_stdout=lambda text: print(text, end="", flush=True),
            on_stderr=lambda text: print(text, end="", flush=True, file=sys.stderr),
        )
        return result.exit_code
    finally:
        sandbox.delete()


if __name__ == "__main__":
    if len(sys.argv) != 2 or not os.environ.get("ANTHROPIC_API_KEY"):
        sys.exit("usage: ANTHROPIC_API_KEY=KEY python agent_prompt.py PROMPT")
    try:
        with Ingle() as ingle:
            sys.exit(run(ingle, os.environ["ANTHROPIC_API_KEY"], sys.argv[1]))
    except IngleError as error:
        sys.exit(f"agent_prompt: {error}")
