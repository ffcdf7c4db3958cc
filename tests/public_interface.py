"""Lists what a checkout offers to its users, without importing any of it.

`python -m tests.public_interface CHECKOUT > tests/stored/COMMIT/interface.json` records a release,
and tests/unit/test_released_interface.py holds today's code against that record.

A parameter is written as `name`, or as `name=` if it has a default. A lone `*` stands before those
that can only be given by keyword.
"""

import ast
import hashlib
import json
import re
import sys
from pathlib import Path

PACKAGES = ("orchestrator", "workloads/harness", "workloads/models")
EXAMPLES = ("examples/jax",)
FLAG = re.compile(r"--[a-z-]+(/--[a-z-]+)?")


def parameters(function):
    arguments = function.args
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    required = len(positional) - len(arguments.defaults)
    listed = [*positional[:required], *(f"{name}=" for name in positional[required:])]
    if arguments.vararg:
        listed.append(f"*{arguments.vararg.arg}")
    elif arguments.kwonlyargs:
        listed.append("*")
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        listed.append(f"{argument.arg}=" if default else argument.arg)
    if arguments.kwarg:
        listed.append(f"**{arguments.kwarg.arg}")
    return listed


def assigned(statement):
    """The targets of an assignment, with tuples unpacked. Any other statement has none."""
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.AnnAssign):
        targets = [statement.target]
    else:
        return []
    return [part for target in targets for part in getattr(target, "elts", [target])]


def assigned_names(statement):
    return [target.id for target in assigned(statement) if isinstance(target, ast.Name)]


def instance_attributes(node):
    """The names that are assigned to `self` anywhere under a node."""
    targets = (target for statement in ast.walk(node) for target in assigned(statement))
    return {
        target.attr
        for target in targets
        if isinstance(target, ast.Attribute) and ast.unparse(target.value) == "self"
    }


def decorators(node):
    return {ast.unparse(getattr(decorator, "func", decorator)) for decorator in node.decorator_list}


def is_public(name):
    return not name.startswith("_")


def described_class(node):
    methods, attributes = {}, instance_attributes(node)
    for statement in node.body:
        attributes.update(assigned_names(statement))
        if not isinstance(statement, ast.FunctionDef):
            continue
        if decorators(statement) & {"property", "cached_property"}:
            attributes.add(statement.name)
        elif is_public(statement.name) or statement.name in ("__init__", "__call__"):
            methods[statement.name] = parameters(statement)
    if "dataclass" in decorators(node) and not node.bases:
        methods["__init__"] = ["self", *dataclass_parameters(node)]
    return {"methods": methods, "attributes": sorted(filter(is_public, attributes))}


def dataclass_parameters(node):
    return [
        f"{field.target.id}=" if field.value else field.target.id
        for field in node.body
        if isinstance(field, ast.AnnAssign) and "init=False" not in ast.unparse(field)
    ]


def module_names(tree):
    """Each public name: a function has its parameters, a class its members, and a value None."""
    names = {}
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef):
            names[statement.name] = parameters(statement)
        elif isinstance(statement, ast.ClassDef):
            names[statement.name] = described_class(statement)
        elif assigned_names(statement) == ["__all__"]:
            names = dict.fromkeys(ast.literal_eval(statement.value)) | names
        else:
            names |= dict.fromkeys(assigned_names(statement))
    return {name: description for name, description in names.items() if is_public(name)}


def parsed(file):
    return ast.parse(file.read_bytes())


def modules(checkout):
    """Without the `__main__` modules, which run when they are imported."""
    files = (file for package in PACKAGES for file in sorted((checkout / package).rglob("*.py")))
    return {
        ".".join(file.relative_to(checkout).with_suffix("").parts).removesuffix(".__init__"): (
            module_names(parsed(file))
        )
        for file in files
        if file.stem != "__main__"
    }


def spelled_flags(node):
    texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
    return [flag for text in texts if FLAG.fullmatch(str(text)) for flag in text.split("/")]


def commands(checkout):
    """Each command's function, the names of its arguments in order, and its flags."""
    folder = checkout / "orchestrator/cli"
    declared = {
        name: spelled_flags(statement)
        for statement in parsed(folder / "flags.py").body
        for name in assigned_names(statement)
    }
    registration = r'app\.command\((?:"(\w+)")?\)\((\w+)\.(\w+)\)'
    listed = {}
    for name, module, function in re.findall(registration, (folder / "commands.py").read_text()):
        body = parsed(folder / f"{module}.py").body
        (node,) = (node for node in body if getattr(node, "name", None) == function)
        arguments, flags = [], []
        for parameter in node.args.args:
            annotation = ast.unparse(parameter.annotation)
            if "typer.Argument" in annotation:
                arguments.append(parameter.arg)
            elif annotation != "typer.Context":
                by_default = ["--" + parameter.arg.replace("_", "-")]
                flags += declared[annotation.removeprefix("f.")] or by_default
        listed[name or function.replace("_", "-")] = {
            "function": f"orchestrator.cli.{module}.{function}",
            "arguments": arguments,
            "flags": flags,
        }
    return listed


def schema_fields(schema, node=None, path=""):
    """Every field as a dotted path, in which `*` is any item of a list or a mapping."""
    node = schema if node is None else node
    if "$ref" in node:
        _, section, name = node["$ref"].split("/")
        node = schema[section][name]
    fields = set()
    for name, child in node.get("properties", {}).items():
        fields |= {path + name} | schema_fields(schema, child, f"{path}{name}.")
    for child in (node.get("items"), node.get("additionalProperties")):
        if isinstance(child, dict):
            fields |= schema_fields(schema, child, f"{path}*.")
    for alternative in (*node.get("anyOf", ()), *node.get("allOf", ()), *node.get("oneOf", ())):
        fields |= schema_fields(schema, alternative, path)
    return fields


def schemas(checkout):
    return {
        file.name.partition(".")[0]: sorted(schema_fields(json.loads(file.read_bytes())))
        for file in sorted(checkout.glob("schemas/*.schema.json"))
    }


def example_hashes(checkout):
    files = (file for folder in EXAMPLES for file in sorted((checkout / folder).iterdir()))
    return {
        str(file.relative_to(checkout)): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in files
        if file.is_file()
    }


def interface(checkout):
    return {
        "modules": modules(checkout),
        "commands": commands(checkout),
        "schemas": schemas(checkout),
        "examples": example_hashes(checkout),
    }


def as_text(sections):
    """JSON with one line for each module, command, schema and file."""

    def block(entries):
        return ",\n".join(f"  {json.dumps(key)}: {json.dumps(entries[key])}" for key in entries)

    blocks = (f' "{name}": {{\n{block(entries)}\n }}' for name, entries in sections.items())
    return "{\n" + ",\n".join(blocks) + "\n}"


if __name__ == "__main__":
    print(as_text(interface(Path(sys.argv[1]))))
