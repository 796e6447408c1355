"""Runs a GraphQL document over nested mappings, with no schema."""

import json
import re

TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\.\.\.|[\w-]+|[^\s,]')


def execute(body, root):
    """A field's value may be a function of its arguments. One that is absent is null."""
    return _Document(body["query"], body.get("variables") or {}).run(root)


class _Document:
    def __init__(self, text, variables):
        self.tokens, self.variables, self.fragments = TOKEN.findall(text)[::-1], variables, {}
        while self.tokens:
            head = []
            while self.tokens[-1] != "{":
                head.append(self.tokens.pop())
            if head[:1] == ["fragment"]:
                self.fragments[head[1]] = self.selections()
            else:
                self.operation = self.selections()

    def accept(self, token):
        return self.tokens[-1] == token and self.tokens.pop()

    def selections(self):
        found = []
        if self.accept("{"):
            while not self.accept("}"):
                found.append(self.selection())
        return found

    def selection(self):
        if self.accept("..."):
            return ("on" if self.accept("on") else "spread"), self.tokens.pop(), self.selections()
        alias = self.tokens.pop()
        name = self.tokens.pop() if self.accept(":") else alias
        arguments = self.members(")") if self.accept("(") else {}
        return "field", (alias, name, arguments), self.selections()

    def members(self, closer):
        found = {}
        while not self.accept(closer):
            name, _ = self.tokens.pop(), self.tokens.pop()
            found[name] = self.value()
        return found

    def value(self):
        token = self.tokens.pop()
        if token == "$":
            return self.variables.get(self.tokens.pop())
        if token == "{":
            return self.members("}")
        if token == "[":
            return list(iter(lambda: None if self.accept("]") else [self.value()], None))
        return json.loads(token) if token[0] in '"0123456789' else token

    def run(self, value, selections=None):
        selections = self.operation if selections is None else selections
        if value is None or not selections:
            return value
        if isinstance(value, list):
            return [self.run(item, selections) for item in value]
        result = {}
        for kind, what, below in selections:
            if kind == "spread":
                result |= self.run(value, self.fragments[what])
            elif kind == "on":
                result |= self.run(value, below) if value.get("__typename", what) == what else {}
            else:
                alias, name, arguments = what
                member = value.get(name)
                found = self.run(member(**arguments) if callable(member) else member, below)
                result[alias] = result[alias] | found if result.get(alias) and below else found
        return result
