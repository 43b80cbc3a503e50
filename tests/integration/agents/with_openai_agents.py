"""An agent of the OpenAI Agents SDK, on the Responses API, with the time of day in its prompt."""

import os
import sys
from datetime import datetime

import httpx
from agents import Agent, Runner, function_tool


@function_tool
async def web_search(query: str) -> str:
    """Search the web."""
    async with httpx.AsyncClient(timeout=20) as client:
        reply = await client.post(
            "https://api.tavily.com/search",
            json={"query": query},
            headers={"Authorization": f"Bearer {os.environ['TAVILY_API_KEY']}"},
        )
    return reply.text


@function_tool
async def visit_webpage(url: str) -> str:
    """Read a web page."""
    try:
        async with httpx.AsyncClient(timeout=20) as client:
            return (await client.get(url)).raise_for_status().text
    except httpx.HTTPError as error:
        return f"The page could not be read: {error}"


agent = Agent(
    name="Researcher",
    instructions=f"Answer from the web. Current time: {datetime.now():%Y-%m-%d %H:%M:%S}.",
    tools=[web_search, visit_webpage],
)
print("ANSWER", Runner.run_sync(agent, sys.argv[1]).final_output)
