"""One reader per kind of source. Each gives a `Raw`, and `cleaning.clean` does the rest."""
