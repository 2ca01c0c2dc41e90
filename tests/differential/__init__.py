"""The differential test: random cases, on which permutant must give its references' numbers.

One integer seeds a whole case. `cases` draws it from the tables in `models`, `wrappers`, `columns`,
`containers` and `metrics`, and `comparison` judges it. To try something new, add an entry to one of
those tables. That changes what every seed draws, so keep a case that found a fault as a test of its
own.
"""
