"""A PPA's key and signatures, judged by GnuPG."""

import os
import shutil
import subprocess

import pytest
from lazr.restfulclient.errors import Unauthorized

from ppaflow_sandbox.launchpad.world.signing import Key
from simulator.harness import NIGHTLY, PATH

NOBLE = "/ppa/acme/nightly/ubuntu/dists/noble"

HAS_GNUPG = shutil.which("gpg") and shutil.which("gpgv")
needs_gnupg = pytest.mark.skipif(not (HAS_GNUPG or os.environ.get("CI")), reason="needs gpg and gpgv")


def signers(directory, armoured_key, *files):
    """The fingerprints behind the good signatures in `files`: one that is clearsigned, or a signature and its text."""
    home = f"--homedir={directory}"
    keyring = subprocess.run(["gpg", home, "--dearmor"], input=armoured_key.encode(), capture_output=True, check=True)
    paths = [directory / str(number) for number in range(len(files) + 1)]
    for path, content in zip(paths, [keyring.stdout, *files], strict=True):
        path.write_bytes(content)
    status = subprocess.run(["gpgv", home, "--status-fd=1", "--keyring", *paths], capture_output=True, text=True)
    return [line.split()[2] for line in status.stdout.splitlines() if line.startswith("[GNUPG:] VALIDSIG ")]


@needs_gnupg
@pytest.mark.parametrize("names", [["InRelease"], ["Release.gpg", "Release"]], ids=" ".join)
def test_the_key_that_the_api_gives_signed_the_release(sim, archive, tmp_path, names):
    sim.release()
    key, files = archive.getSigningKeyData(), [sim.request(f"{NOBLE}/{name}").body for name in names]
    assert signers(tmp_path, key, *files) == [archive.signing_key_fingerprint]
    assert signers(tmp_path, key, *(file.replace(b"Suite: noble", b"Suite: jammy") for file in files)) == []

    sim.control("archive", archive=NIGHTLY, index_fault="forged")
    assert signers(tmp_path, key, *(sim.request(f"{NOBLE}/{name}").body for name in names)) == []


@needs_gnupg
def test_signatures_hold_whatever_their_leading_bytes(tmp_path):
    """One number in 256 starts with a zero byte, which OpenPGP leaves out."""
    key = Key("someone")
    signatures = [key.detached_signature(str(number).encode()) for number in range(100)]
    short = min(range(100), key=lambda number: len(signatures[number].partition("=")[0]))
    assert signers(tmp_path, key.export(), signatures[short].encode(), str(short).encode()) == [key.fingerprint]
    assert len({len(signature.partition("=")[0]) for signature in signatures}) > 1


def test_a_key_belongs_to_an_owner(sim, archive):
    sim.control("archive", archive="ppa:other/nightly")
    other = sim.launchpad().load(PATH.replace("acme", "other"))
    assert archive.getSigningKeyData() == sim.archive("stable").getSigningKeyData() != other.getSigningKeyData()
    assert archive.signing_key_fingerprint != other.signing_key_fingerprint


def test_a_new_ppa_has_no_key(sim):
    sim.control("archive", archive=NIGHTLY, signing_key=False)
    archive = sim.archive()
    assert (archive.signing_key_fingerprint, archive.getSigningKeyData()) == (None, None)


def test_a_private_ppa_gives_its_key_to_subscribers_alone(sim):
    sim.control("archive", archive=NIGHTLY, private=True)
    sim.control("token", [{"token": role, "role": role} for role in ("subscriber", "outsider")])
    assert sim.archive(token="subscriber").getSigningKeyData().startswith("-----BEGIN PGP PUBLIC KEY BLOCK-----\n")
    with pytest.raises(Unauthorized):
        sim.archive(token="outsider").getSigningKeyData()
