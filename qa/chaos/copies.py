"""The destinations of promotions: their publisher, and what has arrived in them."""

from datetime import datetime

from ppaflow.model.archive import Archive
from ppaflow_sandbox.web import pool
from qa.chaos.site import Site
from qa.chaos.starts import Work


def publish_copies(site: Site) -> None:
    for name, destination in site.destinations.items():
        destination.publish()
        url = f"{site.stack.simulator.url}/devel{Archive.parse(destination.name).path}"
        url += "?ws.op=getPublishedSources&ws.size=300"
        while url and (answer := pool.request("GET", url, retries=False)).status == 200:
            page = answer.json()
            for row in page["entries"]:
                work = Work(name, "ship", row["source_package_name"], row["source_package_version"])
                site.starts.add(work, row["self_link"], datetime.fromisoformat(row["date_created"]).timestamp())
            url = page.get("next_collection_link")
