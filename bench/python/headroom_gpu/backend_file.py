"""A user's backend file. Run as a module, it prints what is wrong with each file given, without importing any."""

import ast
import importlib.util
import symtable
import sys
from pathlib import Path
from types import ModuleType


def split(value: str) -> tuple[Path, str]:
    """The file and the function that `--backend kernel.py` or `--backend kernel.py:fast` names."""
    if value.endswith(".py"):
        return Path(value), "run"
    file, _, function = value.rpartition(":")
    return Path(file), function


def fault_of(value: str) -> str | None:
    path, function = split(value)
    try:
        source = importlib.util.decode_source(path.read_bytes())
        names = {
            symbol.get_name()
            for symbol in symtable.symtable(source, str(path), "exec").get_symbols()
            if symbol.is_assigned() or symbol.is_imported()
        }
    except SyntaxError as error:
        return f"{path}, line {error.lineno or 1}: {error.msg}"
    except (OSError, ValueError) as error:
        return f"{path} cannot be read as Python: {error}"
    tree = ast.parse(source)
    if function in names or any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree)):
        return None
    others = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    choice = f", or choose one of {', '.join(others)} as in {path}:{others[-1]}" if others else ""
    return f"{path} has no function called {function!r}; write `def {function or 'run'}(call):`{choice}"


def import_file(path: Path) -> ModuleType:
    """It can import the files beside it, and, after all installed packages, those in the current folder."""
    spec = importlib.util.spec_from_file_location(f"headroom_backend_{path.stem.replace('.', '_')}", path.absolute())
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    sys.path.insert(0, str(path.absolute().parent))
    sys.path.append(str(Path.cwd()))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if __name__ == "__main__":
    for fault in filter(None, map(fault_of, sys.argv[1:])):
        print(fault)
