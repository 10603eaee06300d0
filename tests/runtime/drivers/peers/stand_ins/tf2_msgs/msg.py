"""The tests' wheels have no tf2_msgs. This is a real message that holds one link, and not a list of them."""

from geometry_msgs.msg import TransformStamped as TFMessage

TFMessage.transforms = property(lambda link: [link])
