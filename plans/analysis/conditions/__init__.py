"""The part of expr-lang that success and failure conditions are written in."""
