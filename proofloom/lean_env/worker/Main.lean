import Worker.Graph
import Worker.Optional.CachedSignatures
import Worker.Optional.Counterexample
import Worker.Optional.LemmaMatching
import Worker.Optional.SharedInstances
import Worker.Optional.SharedInterpreter
import Worker.Optional.SimilarNames
import Worker.Optional.SkipBuiltProofs
import Worker.ParseTheorems
import Worker.Repair.Commands
import Worker.Repair.Handlers
import Worker.Server
import Worker.SimilarTheorems
import Worker.Snippet

/-!
The request loop. `Worker/Protocol.lean` defines the requests and responses.

Only this module imports those in `Worker/Optional/`, and it names nothing from them: each registers
itself with `initialize`. The build can therefore replace one that does not compile by an empty file.
-/

open Lean Worker

/-- Decode `request`, run the handler of its `op`, and return the encoded response. -/
def dispatchRequest (server : Server) (repair : RepairServer) (request : Json) : IO Json := do
  let runHandler {α β} [FromJson α] [ToJson β] (handler : α → IO β) : IO Json := do
    return toJson (← handler (← IO.ofExcept (fromJson? request)))
  match ← IO.ofExcept (request.getObjValAs? String "op") with
  | "open" => repair.closeSession *> runHandler server.openFile
  | "advance" => runHandler server.advanceFile
  | "proofs" => runHandler server.listProofs
  | "similarTheorems" => runHandler (findSimilarTheorems (← server.getSession))
  | "check" => runHandler server.checkProofs
  | "audit" => runHandler server.auditOpenFile
  | "prepareSnippets" => runHandler (prepareSnippets (← server.getSession))
  | "snippet" => runHandler (checkSnippet (← server.getSession))
  | "claims" => runHandler server.readClaims
  | "verify" => runHandler server.verifyFile
  | "resetTrials" => runHandler repair.resetTrials
  | "trials" => runHandler (repair.runTrials (← server.getSession))
  | "analyze" => runHandler (repair.analyzeInput (← server.getSession))
  | "matchLemmas" => runHandler (repair.matchLemmas (← server.getSession))
  | "similarConstants" => runHandler (repair.findSimilarConstants (← server.getSession))
  | "counterexample" => runHandler (repair.findCounterexample (← server.getSession))
  | "warnings" => runHandler (repair.listWarnings (← server.getSession))
  | "commands" => runHandler (listCommands (← server.getSession))
  | "parseTheorems" => runHandler parseRevisions
  | "duplicateNames" => runHandler Graph.findDuplicateNames
  | "extractGraph" => runHandler Graph.extractModules
  | op => throw <| .userError s!"unknown op {op}"

/--
Return the next non-blank line of `input`, or exit the process at end of file. The input closes when
the parent dies, and `main` always has a read pending, so even a busy worker exits with its parent.
-/
partial def readRequest (input : IO.FS.Stream) : IO String := do
  match ← input.getLine with
  | "" => IO.Process.exit 0
  | "\n" => readRequest input
  | line => return line

def main (arguments : List String) : IO Unit := do
  let [sysroot] := arguments | throw <| .userError "usage: repl SYSROOT"
  initSearchPath sysroot
  -- Redirect the standard streams, so that an elaborated file cannot read or write the protocol's.
  let input ← IO.setStdin (.ofBuffer (← IO.mkRef {}))
  let output ← IO.setStdout (← IO.getStderr)
  let server ← Server.new
  let repair ← RepairServer.new
  let mut pendingRead ← IO.asTask (readRequest input) .dedicated
  repeat
    let line ← IO.ofExcept (← IO.wait pendingRead)
    pendingRead ← IO.asTask (readRequest input) .dedicated
    let response ← try dispatchRequest server repair (← IO.ofExcept (Json.parse line))
      catch error => pure <| toJson { failure := toString error : Protocol.FailureResponse }
    output.putStr (response.compress ++ "\n\n")
    output.flush
