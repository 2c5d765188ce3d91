import Lean.LoadDynlib
import Worker.Check
import Worker.Outline
import Worker.Repair.Sites
import Worker.Verify

/-!
The handlers of requests about a file. A worker has one file open at a time, and imports one header
in its lifetime.
-/

namespace Worker
open Lean Elab

structure ImportedHeader where
  key : String
  env : Environment
  options : Options

structure Server where
  imported : IO.Ref (Option ImportedHeader)
  session : IO.Ref (Option FileSession)
  specification : IO.Ref (Option Specification)

def Server.new : IO Server :=
  return { imported := ← IO.mkRef none, session := ← IO.mkRef none, specification := ← IO.mkRef none }

/--
Start a session on `request.text`. Imports can be neither freed nor mapped twice, so the response
has `needsRestart` if this process has already imported a different header.
-/
def Server.openFile (server : Server) (request : Protocol.OpenRequest) : IO Protocol.OpenResponse := do
  let previous? ← server.session.swap none
  server.specification.set none
  let input := mkInput request.text request.path
  let (header, parser) ← parseHeader input
  let key := (toJson (header, request.options, request.contextHash, request.nativeLibrary)).compress
  if (← server.imported.get).isNone then
    let rawOptions : Options :=
      request.options.foldl (fun options option => options.set option.name.toName option.value) {}
    try
      request.nativeLibrary.forM (loadDynlib ·)
      let (env, options) ← importHeader header rawOptions
      server.imported.set (some { key, env, options })
    catch error => return { importError := toString error }
  let some imported := (← server.imported.get).filter (·.key == key) | return { needsRestart := true }
  let module := request.module.toName
  let initial := Command.mkState (imported.env.setMainModule module) {} imported.options
  let initial := withFlags { initial with infoState.enabled := false } [(`Elab.async, false)]
  let skipper? := (← proofSkipperRef.get).filter fun _ => request.isBuilt
  -- Reading an `.olean` from another toolchain fails, and the proofs are then elaborated.
  let build? : Option BuiltConstants ←
    if skipper?.isSome then (·.toOption.map (·.1)) <$> (readBuiltModule module).toBaseIO else pure none
  let initial ← match skipper?, build? with
    | some skipper, some build => do
      let env ← (← instanceSharingRef.get).prepareEnvironment initial
      pure (skipper.prepareState build { initial with env })
    | _, _ => pure initial
  let session : FileSession := {
    input, bytes := request.text.toUTF8, header, parser, build?, initial
    trusted := request.isTrusted }
  server.session.set <| some <| (previous?.filter fun _ => request.resume).elim session session.reusePrefix
  return {}

def Server.getSession (server : Server) : IO FileSession := do
  let some session ← server.session.get | throw <| .userError "no file is open"
  return session

def Server.advanceFile (server : Server) (request : Protocol.AdvanceRequest) :
    IO Protocol.EmptyResponse := do
  server.session.set (← (← server.getSession).advanceTo request.offset)
  return {}

def Server.listProofs (server : Server) (request : Protocol.ProofsRequest) :
    IO Protocol.ProofsResponse := do
  let session ← server.getSession
  let proofs ← session.entries.zipIdx.filterMapM fun (entry, index) => do
    let theorem? := session.getSite? index
    let site? ←
      if request.includeNonTheorems && !entry.errors.isEmpty then session.getRepairSite? index
      else pure theorem?
    let isDeclared := theorem?.all fun site => (findDeclaredName? entry.after.env site.getName).isSome
    site?.mapM (buildOutline session · isDeclared)
  return { proofs }

def Server.checkProofs (server : Server) (request : Protocol.CheckRequest) :
    IO Protocol.CheckResponse := do
  let session ← server.getSession
  let site ← session.getSiteAtOffset request.start
  let verdicts ← checkCandidates session site request.texts request.budget
  return { verdicts := verdicts.map (·.toProtocol) }

def Server.auditOpenFile (server : Server) (request : Protocol.AuditRequest) :
    IO Protocol.AuditResponse :=
  return { declarations := ← auditFile (← server.getSession) request.withGoals }

/-- Read the open file as the original for `verifyFile`, and return the names of its claims. -/
def Server.readClaims (server : Server) (_ : Protocol.ClaimsRequest) : IO Protocol.ClaimsResponse := do
  let specification ← readSpecification (← server.getSession)
  server.specification.set specification
  return { names := specification.claims.map (·.label) }

def Server.verifyFile (server : Server) (request : Protocol.VerifyRequest) :
    IO Protocol.VerifyResponse := do
  let some specification ← server.specification.get
    | throw <| .userError "`verify` requires a `claims` request on the open file"
  let results ← verifyCandidate specification request.text
  return { verdicts := results.map fun { name, verdict, value } =>
    { name, verdict := { verdict.toProtocol with value } } }

end Worker
