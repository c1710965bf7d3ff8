"""OpenPGP keys and signatures that apt accepts (RFC 9580, version 4, Ed25519).

A key follows from its owner's name, so it guards nothing. The arithmetic is here because the simulator must run
where ppaflow alone is installed, as in its image.
"""

import base64
import hashlib
import struct
from functools import cache, reduce

Point = tuple[int, int, int]  # projective coordinates

_PRIME = 2**255 - 19
_ORDER = 2**252 + 27742317777372353535851937790883648493
_D = -121665 * pow(121666, -1, _PRIME) % _PRIME
_BASE = (0x216936D3CD6E53FEC0A4E231FDD6DC5C692CC7609525A7B2C9562D608F25D51A, 4 * pow(5, -1, _PRIME) % _PRIME, 1)

_CREATED = struct.pack(">I", 1_500_000_000)
_CURVE = bytes.fromhex("092b06010401da470f01")
_EDDSA, _SHA512 = 22, 10
_OVER_BYTES, _OVER_TEXT, _OVER_NAME = 0x00, 0x01, 0x13
_SIGNATURE, _PUBLIC_KEY, _USER_ID = 2, 6, 13
_MAY_CERTIFY_AND_SIGN = b"\x02\x1b\x03"


class Key:
    def __init__(self, name: str) -> None:
        self._name = name.encode()
        self._secret = _hashed(self._name)
        self._point = _multiple_of_base(self._secret)
        self._public = b"\x04" + _CREATED + bytes([_EDDSA]) + _CURVE + _integer(b"\x40" + self._point)
        self._framed = b"\x99" + struct.pack(">H", len(self._public)) + self._public
        self._digest = hashlib.sha1(self._framed).digest()
        self.fingerprint = self._digest.hex().upper()

    def export(self) -> str:
        named = self._framed + b"\xb4" + struct.pack(">I", len(self._name)) + self._name
        binding = self._sign(_OVER_NAME, named, _MAY_CERTIFY_AND_SIGN)
        return _armour("PUBLIC KEY BLOCK", _packet(_PUBLIC_KEY, self._public) + _packet(_USER_ID, self._name) + binding)

    def detached_signature(self, content: bytes) -> str:
        return _armour("SIGNATURE", self._sign(_OVER_BYTES, content))

    def clearsigned(self, text: str) -> bytes:
        canonical = "\r\n".join(line.rstrip(" \t") for line in text.splitlines())
        return with_signature(text, _armour("SIGNATURE", self._sign(_OVER_TEXT, canonical.encode())))

    def _sign(self, kind: int, content: bytes, more: bytes = b"") -> bytes:
        covered = b"\x05\x02" + _CREATED + b"\x16\x21\x04" + self._digest + more  # when, and by which key
        header = bytes([4, kind, _EDDSA, _SHA512]) + struct.pack(">H", len(covered)) + covered
        digest = hashlib.sha512(content + header + b"\x04\xff" + struct.pack(">I", len(header))).digest()
        nonce = _hashed(self._name + digest)
        commitment = _multiple_of_base(nonce)
        proof = (nonce + _hashed(commitment + self._point + digest) * self._secret) % _ORDER
        key_id = b"\x00\x0a\x09\x10" + self._digest[-8:]
        numbers = _integer(commitment) + _integer(proof.to_bytes(32, "little"))
        return _packet(_SIGNATURE, header + key_id + digest[:2] + numbers)


@cache
def key_of(name: str) -> Key:
    return Key(name)


def with_signature(text: str, signature: str) -> bytes:
    return f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n{text}{signature}".encode()


def _packet(tag: int, body: bytes) -> bytes:
    return struct.pack(">BH", 0x81 | tag << 2, len(body)) + body


def _integer(digits: bytes) -> bytes:
    return struct.pack(">H", int.from_bytes(digits).bit_length()) + digits.lstrip(b"\0")


def _armour(label: str, packets: bytes) -> str:
    lines = base64.encodebytes(packets).decode()
    return f"-----BEGIN PGP {label}-----\n\n{lines}={_checksum(packets)}\n-----END PGP {label}-----\n"


def _checksum(data: bytes) -> str:
    """CRC-24. The standard has dropped it, but GnuPG 2.2 misreads some armour that lacks it."""
    crc = 0xB704CE
    for byte in data:
        crc ^= byte << 16
        for _ in range(8):
            crc = crc << 1 ^ (0x1864CFB if crc & 0x800000 else 0)
    return base64.b64encode(crc.to_bytes(3)).decode()


def _hashed(data: bytes) -> int:
    return int.from_bytes(hashlib.sha512(data).digest(), "little") % _ORDER


def _multiple_of_base(factor: int) -> bytes:
    x, y, z = reduce(_add, (point for bit, point in enumerate(_doublings()) if factor >> bit & 1))
    inverse = pow(z, -1, _PRIME)
    return (y * inverse % _PRIME | (x * inverse % _PRIME & 1) << 255).to_bytes(32, "little")


@cache
def _doublings() -> list[Point]:
    points = [_BASE]
    while len(points) < _ORDER.bit_length():
        points.append(_add(points[-1], points[-1]))
    return points


def _add(first: Point, second: Point) -> Point:
    (x1, y1, z1), (x2, y2, z2) = first, second
    xx, yy, zz = x1 * x2 % _PRIME, y1 * y2 % _PRIME, z1 * z2 % _PRIME
    twist = _D * xx * yy % _PRIME
    plus, minus = (zz * zz + twist) % _PRIME, (zz * zz - twist) % _PRIME
    return zz * minus * (x1 * y2 + y1 * x2) % _PRIME, zz * plus * (xx + yy) % _PRIME, plus * minus % _PRIME
