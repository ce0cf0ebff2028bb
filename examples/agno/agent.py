"""An Agno agent that keeps one sandbox from run to run.

ingle compat run -- python3 agent.py PROMPT
"""

import os
import sys

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.tools.superserve import SESSION_STATE_SANDBOX_ID, SuperserveTools

# The tools keep the sandbox's ID on the agent, and Agno stores only the state
# of the run. These two hooks carry the ID between the two.


def recall_sandbox(agent, run_context):
    agent.session_state = {SESSION_STATE_SANDBOX_ID: run_context.session_state.get(SESSION_STATE_SANDBOX_ID)}


def remember_sandbox(agent, run_context):
    run_context.session_state[SESSION_STATE_SANDBOX_ID] = agent.session_state.pop(SESSION_STATE_SANDBOX_ID, None)


def make_agent(model, tools):
    return Agent(
        model=model,
        tools=[tools],
        db=SqliteDb(db_file="sessions.db"),
        session_id="example",
        pre_hooks=[recall_sandbox],
        post_hooks=[remember_sandbox],
        telemetry=False,
    )


if __name__ == "__main__":
    if not os.environ.get("SUPERSERVE_BASE_URL", "").endswith(".invalid"):
        sys.exit("Run this with `ingle compat run`. Without it, commands and files would go to Superserve.")
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    model = OpenAIChat(id=os.environ.get("MODEL", "gpt-5-mini"))
    tools = SuperserveTools(template="agno", command_timeout=300, add_instructions=True)
    print(make_agent(model, tools).run(sys.argv[1]).content)
