"""The Lark grammars: the only definition of either syntax."""
