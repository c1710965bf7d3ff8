"""Launchpad credentials for the simulator."""


def credentials_file(token: str, secret: str | None = None) -> str:
    secret = secret or f"hush-{token}"
    return f"[1]\nconsumer_key = tests\nconsumer_secret =\naccess_token = {token}\naccess_secret = {secret}\n"
