"""Children and checks on the nodes of a Ray cluster, behind the workspace seam.

    supervisor: `remote`, `nodes`  --socket--  `bridge`, Ray's driver  --Ray--  `pipe`, an actor  --pipes--  `host`

Ray only reserves room and carries bytes. The host on each node runs ordinary workspaces on a copy of the repository.
"""
