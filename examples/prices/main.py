"""Runs the dataflow in `nodes.py` against the shops in `shops.py`."""

import tempfile

import nodes
import shops

from sdax_hamilton import Driver

plan = Driver(nodes).prepare(["count", "cheapest"])

with shops.serving() as url, tempfile.TemporaryDirectory() as folder:
    result = plan.run(inputs={"url": url, "path": f"{folder}/quotes.db", "shops": [*shops.PRICES]})

shop, cents = result["cheapest"]
print(f"Saved {result['count']} quotes. The cheapest is {shop}, at {cents / 100:.2f}.")
