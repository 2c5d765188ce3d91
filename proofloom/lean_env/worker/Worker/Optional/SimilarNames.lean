import Worker.Repair.Queries

/-! An inverted index from words to the declarations in scope whose names contain them. -/

namespace Worker
open Lean

/--
Return the distinct lowercase words of `name`: `get`, `elem` and `set` for `getElem?_set'`. A Greek or
script letter is a word of its own.
-/
private def splitWords (name : String) : Array String :=
  let addWord (words : Array String) (word : String) :=
    if word.isEmpty || words.contains word then words else words.push word
  let (words, last, _) := name.foldl (init := (#[], "", false)) fun (words, word, followsLowercase) c =>
    if c.isUpper && followsLowercase then (addWord words word, c.toLower.toString, false)
    else if c.isAlphanum then (words, word.push c.toLower, c.isLower)
    else (addWord (addWord words word) (if isLetterLike c then c.toString else ""), "", false)
  addWord words last

/-- Return whether at most `maxEdits` insertions, deletions or substitutions make two words equal. -/
private partial def isWithinEditDistance (maxEdits : Nat) : List Char → List Char → Bool
  | [], rest | rest, [] => rest.length ≤ maxEdits
  | a :: left, b :: right =>
    if a == b then isWithinEditDistance maxEdits left right
    else maxEdits > 0 && (isWithinEditDistance (maxEdits - 1) left right ||
      isWithinEditDistance (maxEdits - 1) (a :: left) right ||
      isWithinEditDistance (maxEdits - 1) left (b :: right))

def NameIndex.ofConstants (constants : Array ConstantInfo) : NameIndex :=
  constants.foldl (init := {}) fun { names, postings } info =>
    let words := splitWords info.name.getString!
    let postings := words.foldl (init := postings) fun postings word =>
      postings.alter word fun ids => some ((ids.getD #[]).push names.size)
    { names := names.push (info.name, words.size), postings }

/--
Return the names most similar to `query`, best first. Rare words have more weight, and names in
`namespaces` score higher.
-/
def findSimilarNames (indexes : List NameIndex) (query : String) (namespaces : Array Name) :
    Array Name := Id.run do
  let countNames (word : String) := (indexes.map fun index => (index.postings.getD word #[]).size).sum
  let nameCount := (indexes.map (·.names.size)).sum
  let getWeight (word : String) := 3 + (nameCount / (countNames word + 1)).log2
  let queryWords := splitWords query
  let corrections := queryWords.filter (countNames · < 3) |>.flatMap fun word =>
    indexes.toArray.flatMap (·.postings.keysArray) |>.filter fun other =>
      other != word && isWithinEditDistance (min 2 ((word.length + 2) / 4)) word.toList other.toList
  let queryWeight := (queryWords.map getWeight).sum
  let mut scored := #[]
  for index in indexes do
    let mut overlaps : Std.HashMap Nat (Nat × Nat) := {}
    for word in (queryWords ++ corrections).toList.eraseDups do
      let gain := if queryWords.contains word then getWeight word else getWeight word * 2 / 3
      for id in index.postings.getD word #[] do
        overlaps := overlaps.alter id fun old =>
          let (sharedWeight, sharedCount) := old.getD (0, 0)
          some (sharedWeight + gain, sharedCount + 1)
    for (id, sharedWeight, sharedCount) in overlaps do
      let (name, wordCount) := index.names[id]!
      let isPreferred := namespaces.contains (getUserName name).getPrefix
      let score :=
        sharedWeight * (if isPreferred then 1000 else 600) / (queryWeight + 4 * (wordCount - sharedCount))
      if score > 150 then scored := scored.push (score + (if name.getString! == query then 400 else 0), name)
  return scored.qsort (fun a b => a.1 > b.1 || a.1 == b.1 && a.2.quickLt b.2) |>.map (·.2)

initialize nameSearchRef.set { buildIndex := NameIndex.ofConstants, findNames := findSimilarNames }

end Worker
