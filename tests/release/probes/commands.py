"""This probe describes every command, with its options and arguments."""

import click

from ramet.supervisor.cli.main import ramet


def describe():
    return dict(_commands(ramet, "ramet", None))


def _commands(command, name, parent):
    context = click.Context(command, parent=parent, **command.context_settings)
    parameters = command.get_params(context)
    options = [parameter for parameter in parameters if isinstance(parameter, click.Option)]
    arguments = [parameter for parameter in parameters if isinstance(parameter, click.Argument)]
    description = {
        "hidden": command.hidden,
        "required_options": [option.opts[0] for option in options if option.required],
        "required_arguments": sum(argument.required for argument in arguments),
        "arguments": {str(place): _argument(argument, context) for place, argument in enumerate(arguments, 1)},
        "options": {flag: _option(option, flag) for option in options for flag in option.opts + option.secondary_opts},
    }
    yield name, description
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _commands(command.get_command(context, child), f"{name} {child}", context)


def _argument(argument, context):
    return {"name": argument.make_metavar(context), "count": argument.nargs, **_value(argument)}


def _option(option, flag):
    description = {"takes": _takes(option), **_value(option)}
    main_flag = max(option.opts, key=len)
    if flag in option.secondary_opts:
        description["opposite_of"] = main_flag
    elif flag != main_flag:
        description["same_as"] = main_flag
    if option.envvar:
        description["variable"] = option.envvar
    return description


def _takes(option):
    if option.is_flag:
        return "nothing"
    if option.multiple:
        return "a value each time"
    if isinstance(option.flag_value, str):
        return "a value or nothing"
    return "a value"


def _value(parameter):
    facts = parameter.to_info_dict()
    description = {"type": facts["type"]["name"], "default": facts["default"]}
    if "choices" in facts["type"]:
        description["choices"] = dict.fromkeys(facts["type"]["choices"], "accepted")
    if "min" in facts["type"]:
        description["range"] = [facts["type"]["min"], facts["type"]["max"]]
    return description
