"""The tests' wheels have no tf2_msgs. So a TFMessage's bytes travel as a type that claims its fields."""

from test_msgs.msg import Strings

Strings.get_fields_and_field_types = lambda: {"transforms": "sequence<geometry_msgs/TransformStamped>"}
