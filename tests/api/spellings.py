"""Ways to name a PPA, and what each one means."""

NIGHTLY = (
    "ppa:acme/nightly",
    "acme/nightly",
    "ppa:~acme/ubuntu/nightly",
    "~acme/ubuntu/nightly/",
    "/~acme/+archive/ubuntu/nightly",
    "launchpad.net/~acme/+archive/nightly",
    "https://launchpad.net/~acme/+archive/ubuntu/nightly/+packages?field.series_filter=jammy",
    "https://launchpad.net/%7Eacme/%2Barchive/ubuntu/nightly#top",
    "https://api.launchpad.net/devel/~acme/+archive/ubuntu/nightly",
    "https://ppa.launchpadcontent.net/acme/nightly/ubuntu",
    "http://ppa.launchpad.net/acme/nightly/ubuntu/dists/noble/",
)
MEANINGS = {
    **{form: "ppa:acme/nightly" for each in NIGHTLY for form in (each, f" {each}\t\n", each.upper())},
    "ppa:acme": "ppa:acme/ppa",
    "ppa:acme/ubuntu": "ppa:acme/ubuntu",
    "ppa:ubuntu/ubuntu/ubuntu": "ppa:ubuntu/ubuntu",
    "ppa:c++-team/gtk+3.0": "ppa:c++-team/gtk+3.0",
    "https://launchpad.net/~c%2B%2B/+archive/ubuntu/0ad": "ppa:c++/0ad",
}
NOT_PPAS = (
    "",
    "nightly",
    "ppa:",
    "ppa:/nightly",
    "ppa:acme/night ly",
    "ppa:acme/debian/nightly",
    "ppa:acme/../other",
    "ppa:acme/n\xefghtly",
    "ppa:acme/nightly\nppa:acme/stable",
    "https://launchpad.net/~acme",
    "https://launchpad.net/~acme/+archive/debian/nightly",
    "https://launchpad.net.example.org/~acme/+archive/ubuntu/nightly",
)
