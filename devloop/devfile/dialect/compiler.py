"""Compiling a file, with the few expressions that differ routed through `runtime`."""

import ast
import functools
import re
from types import CodeType

from devloop.devfile.dialect.runtime import METHODS

_LOAD = re.compile(r"^load\([^)]*\)", re.MULTILINE)
_PLAIN_NAME = re.compile(r"""(,\s*)(["'])(\w+)\2""")
_COMPARISONS = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)


@functools.lru_cache(maxsize=64)
def compile_module(source: str, filename: str, is_python: bool) -> CodeType:
    if "\0" in source:
        line = source.count("\n", 0, source.index("\0")) + 1
        raise SyntaxError("the file holds a null byte", (filename, line, 1, ""))
    try:
        tree = ast.parse(source, filename)
    except SyntaxError:
        # Starlark lets a tab equal eight spaces, and a plain name follow an alias in load().
        source = _LOAD.sub(lambda call: _PLAIN_NAME.sub(r"\1\3=\2\3\2", call[0]), source)
        if not is_python:
            source = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(), source)
        tree = ast.parse(source, filename)
    tree = (_Python() if is_python else _Starlark()).visit(tree)
    return compile(ast.fix_missing_locations(tree), filename, "exec", dont_inherit=True)


def _call(node: ast.AST, helper: str, *arguments: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(ast.Name(helper, ast.Load()), list(arguments), []), node)


class _Python(ast.NodeTransformer):
    """`type(x)` stays a real type, and a comparison also accepts its Starlark name."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if len(node.ops) > 1 or not isinstance(node.ops[0], _COMPARISONS):
            return node
        operator = ast.Constant(type(node.ops[0]).__name__)
        return _call(node, "__compare__", operator, node.left, node.comparators[0])


class _Starlark(ast.NodeTransformer):
    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr not in METHODS or not isinstance(node.ctx, ast.Load):
            return node
        return _call(node, "__attribute__", node.value, ast.Constant(node.attr))

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return _call(node, "__bytes_literal__", node) if isinstance(node.value, bytes) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        is_percent = isinstance(node.op, ast.Mod)
        return _call(node, "__percent__", node.left, node.right) if is_percent else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Mod) or not isinstance(node.target, ast.Name):
            return node
        value = _call(node, "__percent__", ast.Name(node.target.id, ast.Load()), node.value)
        return ast.copy_location(ast.Assign([node.target], value), node)
