"""A LangChain agent with the stock Tavily tool. It knows nothing of ragsnap."""

import sys
from datetime import date

import requests
from langchain.agents import create_agent
from langchain_tavily import TavilySearch
from markdownify import markdownify


def visit_webpage(url: str) -> str:
    """Read a web page."""
    try:
        reply = requests.get(url, timeout=20)
        reply.raise_for_status()
    except requests.RequestException as error:
        return f"The page could not be read: {error}"
    return markdownify(reply.text)


agent = create_agent(
    "openai:gpt-4o-mini",
    tools=[TavilySearch(max_results=5), visit_webpage],
    system_prompt=f"Answer from the web. Today is {date.today():%A, %B %d, %Y}.",
)
state = agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})
print("ANSWER", state["messages"][-1].content)
