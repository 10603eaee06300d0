"""Writing outputs: whole or not at all, and never over a file that is somebody's own."""

from qsl.outputs.files import Output, replace_file, whole_folder
from qsl.outputs.pictures import Picture

__all__ = ["Output", "Picture", "replace_file", "whole_folder"]
