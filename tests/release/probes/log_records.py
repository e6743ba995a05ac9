"""This probe describes the export, and every record of a log or transcript, from `ramet export --schema`.

The schema's own definitions are named after classes, which may be renamed, so records go by their `type` here.
"""

import json


def describe(project):
    schema = json.loads(project.ramet("export", "--schema").out)
    walk = _Walk(schema["$defs"])
    walk.visit(schema, walk.records.setdefault("export", {}), "")
    return walk.records


class _Walk:
    """A walk gathers the fields of each record by their paths, such as `spec.needs[]`."""

    def __init__(self, definitions):
        self._definitions = definitions
        self.records = {}

    def visit(self, schema, fields, path):
        if "$ref" in schema:
            self.visit(self._definitions[schema["$ref"].removeprefix("#/$defs/")], fields, path)
        elif "anyOf" in schema:
            for alternative in schema["anyOf"]:
                self.visit(alternative, fields, path)
        elif "properties" in schema:
            self._visit_object(schema, fields, path)
        elif "enum" in schema:
            for value in schema["enum"]:
                fields.setdefault(path, {})[json.dumps(value).strip('"')] = "value"
        else:
            fields.setdefault(path, {})[schema.get("type", "any")] = "type"
            if isinstance(schema.get("items"), dict):
                self.visit(schema["items"], fields, f"{path}[]")
            if isinstance(schema.get("additionalProperties"), dict):
                self.visit(schema["additionalProperties"], fields, f"{path}.*")

    def _visit_object(self, schema, fields, path):
        properties = dict(schema["properties"])
        if "type" in properties:
            (tag,) = properties.pop("type")["enum"]
            fields.setdefault(path, {})[tag] = "record"
            fields = self.records.setdefault(tag, {})
            path = ""
        # One more required field would make the logs of a release unreadable. An export is never read back.
        if fields is not self.records["export"]:
            fields.setdefault(path or "(itself)", {})["requires"] = sorted(schema.get("required", []))
        for name, field in properties.items():
            field_path = f"{path}.{name}".removeprefix(".")
            self.visit(field, fields, field_path)
            # A log leaves out a field that is at its default, so the default is part of the format.
            if "default" in field:
                fields.setdefault(field_path, {})["default"] = field["default"]
