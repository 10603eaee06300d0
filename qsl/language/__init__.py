"""From QSL text to the core language: parse, gather definitions, bind to a log."""
