CREATE OR REPLACE MACRO normalize_title(title) AS trim(regexp_replace(
    strip_accents(lower(regexp_replace(title, '\\[a-zA-Z]+', ' ', 'g'))),
    '[^\pL\pN]+', ' ', 'g'
));
-- The tokens that distinguish "Part I" from "Part II", and "p-adic" from "l-adic".
CREATE OR REPLACE MACRO extract_numerals(words) AS
    regexp_extract_all(words, '\b(?:[0-9]+|[ivx]+|[b-rt-z])\b');
-- A blocking key for every three of a title's five longest words. Two titles that differ in at
-- most two words have a key in common.
CREATE OR REPLACE MACRO list_blocking_keys(a, b, c, d, e) AS [
    xor(xor(a, b), c), xor(xor(a, b), d), xor(xor(a, b), e), xor(xor(a, c), d), xor(xor(a, c), e),
    xor(xor(a, d), e), xor(xor(b, c), d), xor(xor(b, c), e), xor(xor(b, d), e), xor(xor(c, d), e)
];
