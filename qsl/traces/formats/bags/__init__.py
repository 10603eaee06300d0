"""ROS 1 and ROS 2 bags, read with no ROS installed."""

from qsl.traces.formats.bags.bag import Bag

__all__ = ["Bag"]
