"""How ROS 2 maps onto DDS: mangled names, and the variables that steer discovery."""

import re
from collections.abc import Mapping
from xml.sax.saxutils import quoteattr

from qsl.errors import Error

_HIGHEST_DOMAIN = 232  # beyond it the UDP ports that DDS derives from the number overflow


def dds_topic(topic: str) -> str:
    return f"rt{topic}"


def dds_type(message_type: str) -> str:
    namespace, _, name = message_type.rpartition("/")
    return f"{namespace.replace('/', '::')}::dds_::{name}_"


def domain_id(environment: Mapping[str, str]) -> int:
    text = environment.get("ROS_DOMAIN_ID", "").strip() or "0"
    # ROS reads it as C does, so that 010 is 8.
    for pattern, base in ((r"[1-9]\d{0,2}", 10), (r"0[0-7]{0,9}", 8), (r"0[xX][\da-fA-F]{1,9}", 16)):
        if re.fullmatch(pattern, text) and int(text, base) <= _HIGHEST_DOMAIN:
            return int(text, base)
    raise Error(f"ROS_DOMAIN_ID must be a number from 0 to {_HIGHEST_DOMAIN}, not {text}")


def cyclone_configuration(environment: Mapping[str, str]) -> str:
    """Someone who has confined ROS to this machine must not find a robot on the network moving."""
    reach = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "").upper() or "SUBNET"
    peers = [peer for peer in environment.get("ROS_STATIC_PEERS", "").split(";") if peer]
    if environment.get("ROS_LOCALHOST_ONLY") == "1":
        reach, peers = "LOCALHOST", []
    if reach not in ("SUBNET", "LOCALHOST", "SYSTEM_DEFAULT"):
        raise Error(f"no robot can be found while ROS_AUTOMATIC_DISCOVERY_RANGE is {reach}")
    own = environment.get("CYCLONEDDS_URI", "")
    if reach == "SYSTEM_DEFAULT" or (reach == "SUBNET" and not peers):
        return own
    general = ""
    if reach == "LOCALHOST":
        loopback = "" if peers else '<Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>'
        general = f"<General>{loopback}<AllowMulticast>false</AllowMulticast></General>"
        peers.append("localhost")
    addresses = "".join(f"<Peer address={quoteattr(peer)}/>" for peer in peers)
    indexes = "<ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>"
    # A robot that starts after us, and does not know us as a peer, hears of us only when we announce again.
    discovery = f"<Discovery>{indexes}<SPDPInterval>1s</SPDPInterval><Peers>{addresses}</Peers></Discovery>"
    return f"<CycloneDDS><Domain>{general}{discovery}</Domain></CycloneDDS>,{own}"
