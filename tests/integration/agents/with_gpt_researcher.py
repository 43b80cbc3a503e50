"""gpt-researcher with its default settings. It puts the date in its prompts by itself."""

import asyncio
import sys

from gpt_researcher import GPTResearcher


async def main():
    researcher = GPTResearcher(sys.argv[1])
    await researcher.conduct_research()
    report = await researcher.write_report()
    print("\nANSWER", report)


asyncio.run(main())
