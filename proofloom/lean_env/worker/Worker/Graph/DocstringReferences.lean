import Worker.Graph.Constants
import Worker.Graph.ModuleView
import Worker.Protocol

/-! Finds the declarations that a docstring names in backticks. -/

namespace Worker.Graph
open Lean

private def takeAlternate (items : List String) (parity : Nat) : List String :=
  items.zipIdx.filterMap fun (item, index) => if index % 2 == parity then some item else none

/-- Return the words of `code` that could be names, excluding string literals. -/
private def findIdentifiers (code : String) : List String :=
  let chars := (" ".intercalate (takeAlternate (code.splitOn "\"") 0)).toList
  let isNameChar (c : Char) := isIdRest c || c == '.'
  (chars.splitBy (isNameChar · && isNameChar ·)).filterMap fun word =>
    let word := (word.reverse.dropWhile (· == '.')).reverse
    if word.head?.any isIdFirst then some (word.foldl .push "") else none

/--
Return the inline code spans of `docstring` outside fenced blocks, including double-backtick names.
-/
private def findCodeSpans (docstring : String) : List String :=
  (takeAlternate (docstring.splitOn "```") 0).flatMap fun prose =>
    (prose.splitOn "\n\n").flatMap fun paragraph =>
      takeAlternate ((paragraph.replace "``" "`").splitOn "`").dropLast 1

private def getEnclosingNamespaces : Name → List Name
  | .anonymous => [.anonymous]
  | name@(.str parent _) | name@(.num parent _) => name :: getEnclosingNamespaces parent

private def getBinderNames : Expr → List Name
  | .forallE name _ body _ => name :: getBinderNames body
  | _ => []

/--
Return the constants that `docstring` names, each resolved from the namespace of `info` outwards. A
span that starts with an unknown name may refer to a later module, so those names are returned too.
-/
def findDocstringReferences (view : ModuleView) (info : ConstantInfo) (docstring : String) :
    Array Name × Array Protocol.UnresolvedReference := Id.run do
  let namespaces := getEnclosingNamespaces (privateToUserName info.name)
  let parameters := getBinderNames info.type
  let mut resolved := #[]
  let mut unresolved : Array Protocol.UnresolvedReference := #[]
  for span in findCodeSpans docstring do
    for word in findIdentifiers span do
      let name := (word.splitOn ".").foldl Name.str .anonymous
      -- A single letter is a variable, unless it is the whole span.
      if parameters.contains name.getRoot || word.length == 1 && span != word then continue
      let candidates := namespaces.map (· ++ name)
      let resolutions := candidates.flatMap fun candidate =>
        candidate :: mkPrivateName view.env candidate :: getAliases view.env candidate false
      let isVisible (name : Name) := (view.findModule? name).isSome && view.env.contains name
      if let some constant := resolutions.find? isVisible then
        resolved := resolved.push constant
      else if span.startsWith word && word.length > 1 && !unresolved.any (·.word == word) then
        unresolved := unresolved.push { word, candidates }
  return (resolved, unresolved)

end Worker.Graph
