"""Skills: folders with a SKILL.md, whose body an agent is given when the user invokes it."""
