import Worker.Snippet

/-!
Runs all imported tactics of a snippet in one instance of Lean's interpreter.

An interpreted closure holds the environment in which it was evaluated. Calling it creates a new
interpreter, with empty caches of symbols and constants, unless the enclosing interpreter has that
same environment. The import evaluates each extension's entries in a different environment, so each
tactic, simproc and `norm_num` extension would start its own interpreter.
-/

namespace Worker
open Lean Elab

/-- An interpreted function. The addition prevents a tail call that would leave the interpreter. -/
private def entryPointSource : String :=
  "def workerEntryPoint (action : Nat → IO Nat) : IO Nat := do return (← action 0) + 1"

/-- Import the entries of each extension of `env` again, and evaluate them in `context`. -/
private def reimportExtensions (env : Environment) (context : ImportM.Context) : IO Environment := do
  (← persistentEnvExtensionsRef.get).foldlM (init := env) fun env extension => do
    let previous := extension.toEnvExtension.getState (asyncMode := .sync) env
    let state ← extension.addImportedFn previous.importedEntries context
    return extension.toEnvExtension.setState (asyncMode := .sync) env { previous with state }

private def shareInterpreter (state : Command.State) : IO SnippetContext := do
  let input := mkInput entryPointSource "EntryPoint.lean"
  let (host, _) ← elaborateCommand input state (parseCommand input state {}).1
  let context : ImportM.Context := { env := host.env, opts := state.scopes.head!.opts }
  -- This fails in a `prelude` file and in a `module`, where the entry point cannot be evaluated.
  let .ok entryPoint := unsafe context.env.evalConst ((Nat → IO Nat) → IO Nat) context.opts `workerEntryPoint
    | return { env := state.env }
  return {
    env := ← reimportExtensions state.env context
    runInInterpreter := fun action => discard <| entryPoint fun _ => action *> pure 0 }

initialize interpreterSharingRef.set shareInterpreter

end Worker
