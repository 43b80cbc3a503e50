"""A smolagents agent, of the class that the first argument names, with the stock page reader."""

import os
import sys
from datetime import date

import requests
import smolagents


@smolagents.tool
def web_search(query: str) -> str:
    """Search the web.

    Args:
        query: What to search for.
    """
    reply = requests.post(
        "https://api.tavily.com/search",
        json={"query": query},
        headers={"Authorization": f"Bearer {os.environ['TAVILY_API_KEY']}"},
        timeout=20,
    )
    return "\n".join(f"{hit['url']} {hit['content']}" for hit in reply.json()["results"])


agent = getattr(smolagents, sys.argv[1])(
    tools=[web_search, smolagents.VisitWebpageTool()],
    model=smolagents.OpenAIModel("gpt-4o-mini"),
    instructions=f"Today's date is {date.today()}.",
    max_steps=4,
    verbosity_level=smolagents.LogLevel.OFF,
)
print("ANSWER", agent.run(sys.argv[2]))
