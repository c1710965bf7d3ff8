"""A receiver on the synchronous Kubernetes client, in the default thread pool."""

import asyncio
import hashlib
import hmac
import json
import os
import sys
from datetime import UTC, datetime

from aiohttp import web
from kubernetes import client, config

config.load_kube_config()
api = client.CustomObjectsApi()


async def receive(request: web.Request) -> web.Response:
    body = await request.read()
    signature = "sha1=" + hmac.new(os.environ["SECRET"].encode(), body, "sha1").hexdigest()
    if not hmac.compare_digest(signature, request.headers["X-Hub-Signature"]):
        raise web.HTTPUnauthorized
    payload, delivery = json.loads(body), request.headers["X-Launchpad-Delivery"]
    spec = {
        "subscription": request.match_info["name"],
        "deliveryID": delivery,
        "eventType": request.headers["X-Launchpad-Event-Type"],
        "schemaVersion": "0.1",
        "receivedAt": datetime.now(UTC).isoformat(),
        "bodyDigest": "sha256:" + hashlib.sha256(body).hexdigest(),
        "status": payload.get("status"),
        "packageUpload": payload.get("package_upload"),
        "build": payload.get("build"),
    }
    event = {"apiVersion": "ppaflow.dev/v1alpha1", "kind": "PackageUploadEvent", "metadata": {"name": delivery}}
    where = ("ppaflow.dev", "v1alpha1", request.match_info["namespace"], "packageuploadevents")
    await asyncio.to_thread(api.create_namespaced_custom_object, *where, event | {"spec": spec})
    return web.Response(status=202)


async def alive(_: web.Request) -> web.Response:
    return web.Response()


app = web.Application()
app.add_routes([web.post("/hooks/{namespace}/{name}", receive), web.get("/", alive)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None)
