openapi: 3.0.3
info:
  title: Ingle
  version: "1"
  description: |
    The HTTP API of an Ingle appliance: microVM sandboxes, their snapshots, and the templates,
    secrets and egress policies that they use.

    A declared field comes back exactly as it was sent. A reference to another object takes a name
    or an ID and is bound to the ID. In a PATCH, a field that is left out stays as it is, and a list
    or map replaces the old one whole. Unknown JSON fields and query parameters are refused with 400.

    Every response has the headers `Ingle-Installation` and `X-Request-Id`. The appliance counts
    the length of a string in bytes.

    Each operation that needs a key says who may call it:

    - `x-ingle-roles` lists the roles. Any other gets 403, before the object is looked for.
    - `x-ingle-access`, on an operation whose `ref` is a sandbox, a snapshot or a secret, is what a
      `sandbox_user` needs: to be its `owner`, or at least to have a `grant`. With too little they
      get 403, and with neither 404.
    - `x-ingle-token` says whether a sandbox's token may call it, for its own sandbox.

    Another team's object is 404 in a path and 400 in a field, exactly like one that does not exist.
servers:
  - url: /
security:
  - apiKey: []
tags:
  - {name: appliance, description: The appliance itself.}
  - {name: sandboxes, description: Long-lived microVMs.}
  - {name: snapshots, description: "A sandbox's memory and disk from one instant."}
  - {name: commands, description: Programs run in a sandbox. Starting one wakes the sandbox.}
  - {name: files, description: A sandbox's files. Every call wakes the sandbox.}
  - {name: access, description: "Ways into a sandbox: previews, ports and SSH."}
  - {name: templates, description: The images that sandboxes start from.}
  - {name: secrets, description: Credentials that a sandbox can use but not read.}
  - {name: egress, description: What a sandbox may reach.}
  - {name: teams, description: "Teams, their people and services, keys, grants and usage."}
  - {name: hosts, description: "The machines of an installation, and its bucket."}
  - {name: audit, description: "What was done, to what, and by whom."}

paths:
  /health:
    get:
      operationId: getHealth
      tags: [appliance]
      summary: Describe the appliance
      security: []
      responses:
        "200":
          description: The appliance's health.
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Error"}

  /ready:
    get:
      operationId: getReadiness
      tags: [appliance]
      summary: Say whether the appliance can take requests
      description: One that cannot answers 503 `unavailable`.
      security: []
      responses:
        "200":
          description: It can.
          content: {application/json: {schema: {$ref: "#/components/schemas/Readiness"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      tags: [appliance]
      summary: Get this document
      security: []
      responses:
        "200":
          description: The OpenAPI document.
          content: {application/yaml: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listSandboxes
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List sandboxes by name
      description: Every filter that is given must match.
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
        - name: state
          in: query
          description: Only sandboxes in this state.
          schema: {$ref: "#/components/schemas/SandboxState"}
        - name: template
          in: query
          description: Only sandboxes of the template with this name or ID.
          schema: {type: string}
        - name: host
          in: query
          description: Only sandboxes on the host with this name or ID.
          schema: {type: string}
        - name: name_prefix
          in: query
          description: Only sandboxes whose name starts with this.
          schema: {type: string}
        - name: metadata
          in: query
          description: >-
            Only sandboxes with this metadata. Each entry is a parameter of its own,
            `metadata.KEY=VALUE`; there is no parameter called `metadata`.
          style: form
          explode: true
          schema: {type: object, additionalProperties: {type: string}, example: {metadata.owner: platform}}
      responses:
        "200":
          description: One page of sandboxes.
          content: {application/json: {schema: {$ref: "#/components/schemas/SandboxPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createSandbox
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-token: false
      summary: Create a sandbox
      description: >-
        Records the sandbox and answers while it is still `creating`, unless `wait` is given. It
        then becomes `running` or `failed`.
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
        - {$ref: "#/components/parameters/Wait"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SandboxSpec"}}}
      responses:
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getSandbox
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Get a sandbox without waking it
      parameters:
        - {$ref: "#/components/parameters/Wait"}
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateSandbox
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Change a sandbox
      description: >-
        Answers once the change is in force. A new size restarts a running guest and stops a paused
        one; both keep the disk, which can only grow.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SandboxUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSandbox
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Delete a sandbox and its disk
      description: >-
        Its checkpoints go with it and its other snapshots stay. A protected sandbox answers 409
        `conflict` with the field `deletion_protection`.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/pause:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: pauseSandbox
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Save a sandbox's memory and end its VMM process
      description: Pausing a sandbox that is not running changes nothing.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/resume:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: resumeSandbox
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Continue a paused sandbox or boot a stopped one
      description: >-
        Resuming a sandbox that is running changes nothing. One that is at a cap answers 409
        `conflict` with the field `max_run_seconds` or `max_cost`, as does any call that would wake
        it.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/restart:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: restartSandbox
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: End a sandbox's processes and boot it from its disk
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/prepare:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: prepareSandbox
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Take up a preparation that failed, from the step that did
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/tokens:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: createToken
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: false
      summary: Make a short-lived token that is limited to this sandbox
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TokenRequest"}}}
      responses:
        "201":
          description: The token, which is not shown again.
          content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/tokens/{token}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {name: token, in: path, required: true, description: The token's ID., schema: {type: string}}
    delete:
      operationId: revokeToken
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: End a token, unless it has ended already
      description: A grantee can end the tokens that they made.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/previews:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: listPreviews
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-access: grant
      x-ingle-token: true
      summary: List a sandbox's previews by port
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: A page of previews.
          content: {application/json: {schema: {$ref: "#/components/schemas/PreviewPage"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/previews/{port}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Port"}
    put:
      operationId: putPreview
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Give a port a preview, or replace the spec of the one it has
      description: >-
        Only an operator or a team admin can make one public. A sandbox's token and a grantee can only
        add a private one.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PreviewSpec"}}}
      responses:
        "200":
          description: The preview.
          content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: getPreview
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Get a preview
      responses:
        "200":
          description: The preview.
          content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deletePreview
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: End a port's preview and its tokens, if it has one
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/previews/{port}/tokens:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Port"}
    post:
      operationId: createPreviewToken
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Make a token that opens this preview
      description: >-
        One that is made with a sandbox's token ends no later than that.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TokenRequest"}}}
      responses:
        "201":
          description: The token, which is not shown again.
          content: {application/json: {schema: {$ref: "#/components/schemas/PreviewToken"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listPreviewTokens
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-access: owner
      x-ingle-token: false
      summary: List a preview's live tokens, without their values
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: A page of tokens.
          content: {application/json: {schema: {$ref: "#/components/schemas/PreviewTokenPage"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: revokePreviewTokens
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: End all of a preview's tokens
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/previews/{port}/tokens/{token}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Port"}
      - {name: token, in: path, required: true, description: The token's ID., schema: {type: string}}
    delete:
      operationId: revokePreviewToken
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: End a preview's token, unless it has ended already
      description: A grantee can end the tokens that they made.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/ports/{port}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Port"}
    get:
      operationId: connectPort
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Open a tunnel to a TCP port in a sandbox
      description: >-
        Wakes the sandbox. The port may be bound to its loopback. If nothing listens there, the answer
        is 502 `port_closed`. A pause cuts the tunnel.
      responses:
        "101": {$ref: "#/components/responses/Tunnel"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/ssh:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: connectSSH
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Open a tunnel to a sandbox's SSH server
      description: >-
        Wakes the sandbox. The server is part of the appliance, and asks for no further credential.
      responses:
        "101": {$ref: "#/components/responses/Tunnel"}
        default: {$ref: "#/components/responses/Error"}

  /v1/ssh/host-key:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: getSSHHostKey
      tags: [access]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: true
      summary: Get the host key of every sandbox's SSH server
      responses:
        "200":
          description: The key.
          content: {application/json: {schema: {$ref: "#/components/schemas/SSHHostKey"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/caller:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: getCaller
      tags: [appliance]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: true
      summary: Say whose the key, session or token is
      responses:
        "200":
          description: The caller.
          content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/rollback:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: rollBackSandbox
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Take a sandbox back to a snapshot
      description: >-
        All that it has done since is discarded, and it gets the snapshot's size. A running sandbox
        runs on from there.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RollbackRequest"}}}
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/network:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: listNetworkEvents
      tags: [sandboxes]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Read a sandbox's network log, newest first
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
        - {$ref: "#/components/parameters/Kind"}
        - {$ref: "#/components/parameters/Verdict"}
      responses:
        "200": {$ref: "#/components/responses/NetworkEventPage"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/egress-suggestions:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: suggestEgress
      tags: [egress]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Get the rules that would allow what a sandbox was refused
      description: The sandbox chose what to ask for, so review them before use.
      responses:
        "200":
          description: The suggestions.
          content: {application/json: {schema: {$ref: "#/components/schemas/EgressSuggestions"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/secrets/{variable}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - name: variable
        in: path
        required: true
        description: The environment variable that holds the stand-in.
        schema: {type: string}
    put:
      operationId: attachSecret
      tags: [secrets]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Bind a secret to one variable of a sandbox
      description: The sandbox's other secrets stay as they are.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SecretAttachment"}}}
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: detachSecret
      tags: [secrets]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Unbind one variable of a sandbox
      description: A variable that is not bound is no error.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/exec:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: exec
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Run a command to its end
      description: An exit code other than zero is not an error of the request.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ExecRequest"}}}
      responses:
        "200":
          description: How the command ended, and its output.
          content: {application/json: {schema: {$ref: "#/components/schemas/ExecResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/exec/stream:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: execStream
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Run a command and stream its output
      description: The command is killed if the caller goes away before it ends.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/StreamRequest"}}}
      responses:
        "200":
          description: >-
            One event on each line. The first is `start` and the last is `exit` or `error`. A
            `keepalive` comes every 15 seconds.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/StreamEvent"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/commands:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: listCommands
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: List a sandbox's commands
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of commands.
          content: {application/json: {schema: {$ref: "#/components/schemas/CommandInfoPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: startCommand
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Start a command that outlasts its caller
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/DetachRequest"}}}
      responses:
        "201": {$ref: "#/components/responses/CommandInfo"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/commands/{command}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Command"}
    get:
      operationId: getCommand
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Get a command
      parameters:
        - {$ref: "#/components/parameters/Wait"}
      responses:
        "200": {$ref: "#/components/responses/CommandInfo"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteCommand
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Kill a command if it runs, and forget it and its output
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/commands/{command}/output:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Command"}
    get:
      operationId: readCommandOutput
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Read a detached command's output
      description: Going away does not end the command.
      parameters:
        - name: offset
          in: query
          description: >-
            Where to read from: the `offset` of the last event that was read.
          schema: {type: integer, format: int64, minimum: 0, default: 0}
        - name: follow
          in: query
          description: Keep the stream open until the command ends.
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: One event on each line. A `gap` stands where older output has been dropped.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/StreamEvent"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/commands/{command}/resize:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Command"}
    post:
      operationId: resizeTerminal
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Resize a command's terminal
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TerminalSize"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/commands/{command}/stdin:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Command"}
    post:
      operationId: writeStdin
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Write to a command's input
      description: >-
        The command must have been started with `open_stdin`. Answers 409 `conflict` when its input
        is closed.
      parameters:
        - name: offset
          in: query
          description: >-
            Where in the command's input the body starts. Bytes that were already accepted are
            skipped, so a retry is safe. Without it, the body is appended.
          schema: {type: integer, format: int64, minimum: 0}
        - name: close
          in: query
          description: Close the input after the body.
          schema: {type: boolean, default: false}
      requestBody:
        description: The bytes to write, at most 1 MiB.
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/commands/{command}/signal:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Command"}
    post:
      operationId: signalCommand
      tags: [commands]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Send a signal to a command's process group
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SignalRequest"}}}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/files:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Path"}
    get:
      operationId: readFile
      tags: [files]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Read a file
      parameters:
        - name: offset
          in: query
          description: How many bytes to skip. Past the end, the answer is empty.
          schema: {type: integer, format: int64, minimum: 0}
      responses:
        "200":
          description: The file's content. A failure midway aborts the connection.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: writeFile
      tags: [files]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Replace a file, whole or not at all
      description: Makes missing parent directories. The file is on disk when the answer comes.
      parameters:
        - name: mode
          in: query
          description: Without it, an existing file keeps its mode and a new one gets 0644.
          schema: {$ref: "#/components/schemas/Mode"}
      requestBody:
        description: The file's content, at most 64 GiB.
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "200": {$ref: "#/components/responses/FileInfo"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteFile
      tags: [files]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Remove a file, a symlink or a directory
      parameters:
        - name: recursive
          in: query
          description: Remove a directory even if it is not empty.
          schema: {type: boolean, default: false}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/files/stat:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Path"}
    get:
      operationId: statFile
      tags: [files]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Describe a file, following symlinks
      responses:
        "200": {$ref: "#/components/responses/FileInfo"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/directories:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Path"}
    get:
      operationId: listDirectory
      tags: [files]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: List a directory's entries by name
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of entries.
          content: {application/json: {schema: {$ref: "#/components/schemas/FileInfoPage"}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: makeDirectory
      tags: [files]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Make a directory and its parents, unless they exist
      parameters:
        - name: mode
          in: query
          description: Defaults to 0755.
          schema: {$ref: "#/components/schemas/Mode"}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/directories/zip:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Path"}
    get:
      operationId: zipDirectory
      tags: [files]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Read a directory as a zip archive
      description: >-
        Entries are relative to the directory. The guest writes the archive, so its names and
        symlinks are not to be trusted.
      responses:
        "200":
          description: The archive. A failure midway aborts the connection.
          content: {application/zip: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{ref}/symlinks:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Path"}
    put:
      operationId: makeSymlink
      tags: [files]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: grant
      x-ingle-token: true
      summary: Make a symlink, replacing a file or symlink
      parameters:
        - name: target
          in: query
          required: true
          description: Where the symlink points.
          schema: {type: string, minLength: 1, maxLength: 4095}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/audit:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listAuditEvents
      tags: [audit]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: true
      summary: Read the team's audit trail, newest first
      parameters:
        - {$ref: "#/components/parameters/AuditSandbox"}
        - {$ref: "#/components/parameters/AuditKind"}
        - {$ref: "#/components/parameters/AuditActor"}
        - {$ref: "#/components/parameters/AuditSince"}
        - {$ref: "#/components/parameters/AuditUntil"}
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of the trail.
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditEventPage"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/audit/stream:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: streamAuditEvents
      tags: [audit]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: true
      summary: Export or follow the team's audit trail, oldest first
      parameters:
        - {$ref: "#/components/parameters/AuditSandbox"}
        - {$ref: "#/components/parameters/AuditKind"}
        - {$ref: "#/components/parameters/AuditActor"}
        - {$ref: "#/components/parameters/AuditSince"}
        - {$ref: "#/components/parameters/AuditUntil"}
        - name: after
          in: query
          description: Only entries with a higher `id`.
          schema: {type: integer, format: int64, minimum: 0, default: 0}
        - name: follow
          in: query
          description: >-
            Goes on with new entries. The stream then ends at `until`, when the appliance stops, or
            when the key or token ends; ask again with `after`.
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: JSON Lines. Empty lines are keepalives.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/AuditEvent"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/hosts:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listHosts
      tags: [hosts]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List the hosts and how much of each is taken
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: A page of hosts, by name.
          content: {application/json: {schema: {$ref: "#/components/schemas/HostPage"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/hosts/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getHost
      tags: [hosts]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Get a host
      responses:
        "200": {$ref: "#/components/responses/Host"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeHost
      tags: [hosts]
      x-ingle-roles: [operator]
      x-ingle-token: false
      summary: Remove a host that will not return
      description: >-
        A host that still runs answers 409 `conflict`. Each sandbox that was left on it goes back to
        its newest upload on another host, or becomes `failed` if it has none.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/hosts/{ref}/drain:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: drainHost
      tags: [hosts]
      x-ingle-roles: [operator]
      x-ingle-token: false
      summary: Move a host's sandboxes to other hosts
      description: >-
        Answers at once; get the host until it is `drained`. Processes run on, and attached commands
        and connections are cut. A sandbox with nowhere to go stays, and `status_message` says why.
        Outside a fleet, or on a lost host, it answers 409 `conflict`.
      responses:
        "200": {$ref: "#/components/responses/Host"}
        default: {$ref: "#/components/responses/Error"}

  /v1/hosts/{ref}/undrain:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: undrainHost
      tags: [hosts]
      x-ingle-roles: [operator]
      x-ingle-token: false
      summary: Let a host take sandboxes again
      description: >-
        Sandboxes that have left it stay where they are.
      responses:
        "200": {$ref: "#/components/responses/Host"}
        default: {$ref: "#/components/responses/Error"}

  /v1/bucket:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: getBucket
      tags: [hosts]
      x-ingle-roles: [operator]
      x-ingle-token: false
      summary: Describe the bucket
      responses:
        "200":
          description: The bucket. It has no `url` if there is none.
          content: {application/json: {schema: {$ref: "#/components/schemas/Bucket"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/bucket/collect:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    post:
      operationId: collectBucket
      tags: [hosts]
      x-ingle-roles: [operator]
      x-ingle-token: false
      summary: Remove from the bucket what nothing refers to
      description: >-
        Answers when it is done. Without a bucket it answers 409 `conflict`.
      responses:
        "200":
          description: What was removed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Collection"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listSnapshots
      tags: [snapshots]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List snapshots by name
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
        - name: sandbox
          in: query
          description: >-
            Only those of the sandbox with this name or ID. A deleted one can be given by its ID.
          schema: {type: string}
      responses:
        "200":
          description: One page of snapshots.
          content: {application/json: {schema: {$ref: "#/components/schemas/SnapshotPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createSnapshot
      tags: [snapshots]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-token: false
      summary: Snapshot a sandbox
      description: Answers once the snapshot is durable. It neither wakes nor pauses the sandbox.
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SnapshotSpec"}}}
      responses:
        "201": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getSnapshot
      tags: [snapshots]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-access: grant
      x-ingle-token: false
      summary: Get a snapshot
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateSnapshot
      tags: [snapshots]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Change a snapshot's name or owner
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SnapshotUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSnapshot
      tags: [snapshots]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Delete a snapshot
      description: Its forks carry on.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/templates:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listTemplates
      tags: [templates]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List the team's templates and the built-in ones by name
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of templates.
          content: {application/json: {schema: {$ref: "#/components/schemas/TemplatePage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createTemplate
      tags: [templates]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Create a template and start its first build
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
        - {$ref: "#/components/parameters/Wait"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TemplateSpec"}}}
      responses:
        "201": {$ref: "#/components/responses/Template"}
        default: {$ref: "#/components/responses/Error"}

  /v1/templates/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getTemplate
      tags: [templates]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Get a template
      parameters:
        - {$ref: "#/components/parameters/Wait"}
      responses:
        "200": {$ref: "#/components/responses/Template"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateTemplate
      tags: [templates]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Replace a template's spec
      description: >-
        Unless only the name or the archive's label changed, this starts a build, which supersedes a
        running one.
      parameters:
        - {$ref: "#/components/parameters/Wait"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TemplateSpec"}}}
      responses:
        "200": {$ref: "#/components/responses/Template"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteTemplate
      tags: [templates]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Delete a template
      description: Its sandboxes keep their version of it.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/templates/{ref}/rebuild:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: rebuildTemplate
      tags: [templates]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Start a build from the current spec, unless one is running
      parameters:
        - {$ref: "#/components/parameters/Wait"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/RebuildRequest"}}}
      responses:
        "200": {$ref: "#/components/responses/Template"}
        default: {$ref: "#/components/responses/Error"}

  /v1/templates/{ref}/cancel:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    post:
      operationId: cancelBuild
      tags: [templates]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: End the running build, if there is one
      responses:
        "200": {$ref: "#/components/responses/Template"}
        default: {$ref: "#/components/responses/Error"}

  /v1/templates/{ref}/builds/{version}/log:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
      - {$ref: "#/components/parameters/Version"}
    get:
      operationId: getBuildLog
      tags: [templates]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Read what a build has printed so far
      parameters:
        - {name: follow, in: query, description: Go on until the build ends., schema: {type: boolean}}
      responses:
        "200":
          description: The log.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/archives/{sha256}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/SHA256"}
    get:
      operationId: getArchive
      tags: [templates]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Describe an uploaded archive
      responses:
        "200": {$ref: "#/components/responses/Archive"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putArchive
      tags: [templates]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-token: false
      summary: Upload an image archive or root tarball
      requestBody:
        description: The archive, at most 16 GiB. Its SHA-256 must be the one in the path.
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "200": {$ref: "#/components/responses/Archive"}
        default: {$ref: "#/components/responses/Error"}

  /v1/secrets:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listSecrets
      tags: [secrets]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List secrets by name
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of secrets.
          content: {application/json: {schema: {$ref: "#/components/schemas/SecretPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createSecret
      tags: [secrets]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-token: false
      summary: Create a secret
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SecretCreate"}}}
      responses:
        "201": {$ref: "#/components/responses/Secret"}
        default: {$ref: "#/components/responses/Error"}

  /v1/secrets/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getSecret
      tags: [secrets]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-access: grant
      x-ingle-token: false
      summary: Get a secret
      responses:
        "200": {$ref: "#/components/responses/Secret"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateSecret
      tags: [secrets]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Change a secret
      description: Bound sandboxes see the change on their next request.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SecretUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/Secret"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSecret
      tags: [secrets]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Delete a secret
      description: Sandboxes bound to it lose what it granted.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/secrets/{ref}/network:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: listSecretNetworkEvents
      tags: [secrets]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-access: owner
      x-ingle-token: false
      summary: Read the requests that used or were refused a secret, newest first
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
        - {$ref: "#/components/parameters/Kind"}
        - {$ref: "#/components/parameters/Verdict"}
      responses:
        "200": {$ref: "#/components/responses/NetworkEventPage"}
        default: {$ref: "#/components/responses/Error"}

  /v1/secret-presets:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listSecretPresets
      tags: [secrets]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List the well-known services by name
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of presets.
          content: {application/json: {schema: {$ref: "#/components/schemas/SecretPresetPage"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/egress-policies:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listEgressPolicies
      tags: [egress]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List egress policies by name
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of egress policies.
          content: {application/json: {schema: {$ref: "#/components/schemas/EgressPolicyPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createEgressPolicy
      tags: [egress]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Create an egress policy
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EgressPolicySpec"}}}
      responses:
        "201": {$ref: "#/components/responses/EgressPolicy"}
        default: {$ref: "#/components/responses/Error"}

  /v1/egress-policies/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getEgressPolicy
      tags: [egress]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Get an egress policy
      responses:
        "200": {$ref: "#/components/responses/EgressPolicy"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateEgressPolicy
      tags: [egress]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Change an egress policy
      description: Bound sandboxes see the change at once.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EgressPolicyUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/EgressPolicy"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteEgressPolicy
      tags: [egress]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Delete an egress policy
      description: Sandboxes bound to it lose what it granted.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/egress/default:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: getDefaultEgress
      tags: [egress]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Get the team's default policy
      responses:
        "200": {$ref: "#/components/responses/DefaultEgress"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: setDefaultEgress
      tags: [egress]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Replace the team's default policy
      description: >-
        It holds for each sandbox that has no policy and no rule of its own that allows. They see
        the change at once.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EgressRules"}}}
      responses:
        "200": {$ref: "#/components/responses/DefaultEgress"}
        default: {$ref: "#/components/responses/Error"}

  /v1/egress/ceiling:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: getEgressCeiling
      tags: [egress]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Get the operator's ceiling
      responses:
        "200": {$ref: "#/components/responses/EgressCeiling"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: setEgressCeiling
      tags: [egress]
      x-ingle-roles: [operator]
      x-ingle-token: false
      summary: Replace the operator's ceiling
      description: A body with no rules removes it. One that is pinned answers 409 `conflict`.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EgressRules"}}}
      responses:
        "200": {$ref: "#/components/responses/EgressCeiling"}
        default: {$ref: "#/components/responses/Error"}

  /v1/egress/check:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    post:
      operationId: checkEgress
      tags: [egress]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Explain what the broker would do with a request or connection
      description: Nothing is looked up or sent. A denial is not an error of the request.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EgressCheck"}}}
      responses:
        "200":
          description: The verdict and its grounds.
          content: {application/json: {schema: {$ref: "#/components/schemas/EgressVerdict"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/teams:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listTeams
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List teams by name
      description: An operator sees every team, and anyone else their own.
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of teams.
          content: {application/json: {schema: {$ref: "#/components/schemas/TeamPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createTeam
      tags: [teams]
      x-ingle-roles: [operator]
      x-ingle-token: false
      summary: Create a team
      description: The name `builtin` is reserved.
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TeamSpec"}}}
      responses:
        "201": {$ref: "#/components/responses/Team"}
        default: {$ref: "#/components/responses/Error"}

  /v1/teams/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getTeam
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Get a team
      description: Only an operator finds another than their own.
      responses:
        "200": {$ref: "#/components/responses/Team"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateTeam
      tags: [teams]
      x-ingle-roles: [operator]
      x-ingle-token: false
      summary: Change a team
      description: The team `default` keeps its name.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TeamUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/Team"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteTeam
      tags: [teams]
      x-ingle-roles: [operator]
      x-ingle-token: false
      summary: Delete a team with its principals and keys
      description: >-
        The team `default`, and one that still has sandboxes, snapshots, secrets, templates or
        egress policies, answer 409 `conflict`.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/principals:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listPrincipals
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List the team's people and services by name
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of principals.
          content: {application/json: {schema: {$ref: "#/components/schemas/PrincipalPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createPrincipal
      tags: [teams]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Create a person or service
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PrincipalSpec"}}}
      responses:
        "201": {$ref: "#/components/responses/Principal"}
        default: {$ref: "#/components/responses/Error"}

  /v1/principals/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getPrincipal
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Get a person or service
      responses:
        "200": {$ref: "#/components/responses/Principal"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updatePrincipal
      tags: [teams]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Change a person or service
      description: >-
        Disabling oneself answers 409 `conflict`. Only an operator can change one that has a key or
        trust with the role `operator`.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PrincipalUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/Principal"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deletePrincipal
      tags: [teams]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Delete a person or service
      description: >-
        Ends its keys, trusts and grants, and all that disabling ends. What it owned stays, and its
        name is free again. Deleting oneself answers 409 `conflict`.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/api-keys:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listAPIKeys
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List API keys by name
      description: A sandbox user sees only their principal's.
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of API keys.
          content: {application/json: {schema: {$ref: "#/components/schemas/APIKeyPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createAPIKey
      tags: [teams]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Create an API key
      description: >-
        Only an operator can give the role `operator`. A `sha256` that is or was another key's
        answers 409 `conflict`.
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/APIKeySpec"}}}
      responses:
        "201": {$ref: "#/components/responses/APIKey"}
        default: {$ref: "#/components/responses/Error"}

  /v1/api-keys/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getAPIKey
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Get an API key
      responses:
        "200": {$ref: "#/components/responses/APIKey"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateAPIKey
      tags: [teams]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Change an API key
      description: Only an operator can change a key that has the role `operator`, or give it.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/APIKeyUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/APIKey"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteAPIKey
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-token: false
      summary: Revoke an API key for good
      description: >-
        The tokens and sessions that were made with it end too. A sandbox user can revoke only their
        principal's.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/oidc-trusts:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listOIDCTrusts
      tags: [teams]
      x-ingle-roles: [operator, team_admin, read_only]
      x-ingle-token: false
      summary: List OIDC trusts by name
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of OIDC trusts.
          content: {application/json: {schema: {$ref: "#/components/schemas/OIDCTrustPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createOIDCTrust
      tags: [teams]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Create an OIDC trust
      description: Only an operator can give the role `operator`.
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/OIDCTrustSpec"}}}
      responses:
        "201": {$ref: "#/components/responses/OIDCTrust"}
        default: {$ref: "#/components/responses/Error"}

  /v1/oidc-trusts/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getOIDCTrust
      tags: [teams]
      x-ingle-roles: [operator, team_admin, read_only]
      x-ingle-token: false
      summary: Get an OIDC trust
      responses:
        "200": {$ref: "#/components/responses/OIDCTrust"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateOIDCTrust
      tags: [teams]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Change an OIDC trust
      description: Sessions that have begun go on, with its new `role`.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/OIDCTrustUpdate"}}}
      responses:
        "200": {$ref: "#/components/responses/OIDCTrust"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteOIDCTrust
      tags: [teams]
      x-ingle-roles: [operator, team_admin]
      x-ingle-token: false
      summary: Delete an OIDC trust
      description: Its sessions end, and the tokens that were made with them.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/grants:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: listGrants
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: List grants by ID
      description: A sandbox user sees those on what they own and those to themselves.
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
      responses:
        "200":
          description: One page of grants.
          content: {application/json: {schema: {$ref: "#/components/schemas/GrantPage"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createGrant
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-token: false
      summary: Create a grant
      description: >-
        A sandbox user can grant only what they own. A second grant of one object to one principal
        answers 409 `name_taken`.
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/GrantSpec"}}}
      responses:
        "201": {$ref: "#/components/responses/Grant"}
        default: {$ref: "#/components/responses/Error"}

  /v1/grants/{ref}:
    parameters:
      - {$ref: "#/components/parameters/Team"}
      - {$ref: "#/components/parameters/Ref"}
    get:
      operationId: getGrant
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Get a grant
      description: A grant has no name, so `ref` is its ID.
      responses:
        "200": {$ref: "#/components/responses/Grant"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteGrant
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user]
      x-ingle-token: false
      summary: End a grant
      description: A sandbox user can end one on what they own, or one to themselves.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sessions:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    post:
      operationId: createSession
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: Trade an API key for a session
      description: A session cannot start another.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SessionRequest"}}}
      responses:
        "201": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sessions/current:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    delete:
      operationId: endSession
      tags: [teams]
      x-ingle-roles: [operator, team_admin, sandbox_user, read_only]
      x-ingle-token: false
      summary: End the session that the call is made with
      description: An API key answers 400.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sessions/oidc:
    post:
      operationId: signInWithOIDC
      tags: [teams]
      summary: Trade an OIDC token for a session
      description: >-
        A token that the trust does not accept, and a trust that does not exist, answer 401.
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/OIDCSignIn"}}}
      responses:
        "201": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}

  /v1/usage:
    parameters:
      - {$ref: "#/components/parameters/Team"}
    get:
      operationId: getUsage
      tags: [teams]
      x-ingle-roles: [operator, team_admin, read_only]
      x-ingle-token: false
      summary: Report what sandboxes used, by team and owner
      parameters:
        - name: since
          in: query
          description: The first day, by default that of this month.
          schema: {$ref: "#/components/schemas/Day"}
        - name: until
          in: query
          description: The last day, by default today.
          schema: {$ref: "#/components/schemas/Day"}
        - name: all_teams
          in: query
          description: Covers every team, deleted ones too. It takes an operator.
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The report.
          content: {application/json: {schema: {$ref: "#/components/schemas/UsageReport"}}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    apiKey:
      type: http
      scheme: bearer
      description: "`Authorization: Bearer KEY`, where a session or a sandbox's token can stand in for the key."

  parameters:
    Team:
      name: Ingle-Team
      in: header
      description: >-
        The name or ID of the team that the call is made in, by default the caller's own. Anyone but
        an operator who names another gets 403, and an operator who names one that does not exist
        404 `not_found`.
      schema: {type: string}
    Ref:
      name: ref
      in: path
      required: true
      description: A name or an ID.
      schema: {type: string}
    Command:
      name: command
      in: path
      required: true
      description: A command's `id`, or the `command_id` of a stream's `start` event.
      schema: {type: string}
    Version:
      name: version
      in: path
      required: true
      description: The version that the build makes.
      schema: {type: integer, minimum: 1}
    SHA256:
      name: sha256
      in: path
      required: true
      schema: {$ref: "#/components/schemas/SHA256"}
    Path:
      name: path
      in: query
      required: true
      description: A path in the sandbox. A relative one starts at its working directory.
      schema: {type: string, minLength: 1, maxLength: 4095}
    Port:
      name: port
      in: path
      required: true
      description: A TCP port in the sandbox. 49983 is the guest agent's.
      schema: {type: integer, minimum: 1, maximum: 65535}
    Limit:
      name: limit
      in: query
      description: The most items in a page.
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
    Cursor:
      name: cursor
      in: query
      description: The `next_cursor` of the page before.
      schema: {type: string}
    AuditSandbox:
      name: sandbox
      in: query
      description: >-
        A name or an ID. A name that no sandbox has now stands for the last that had it. A sandbox's
        token must give its own, and a sandbox user one that they own or are granted.
      schema: {type: string}
    AuditKind:
      name: kind
      in: query
      description: Kinds of entry, with commas between.
      schema: {type: string}
    AuditActor:
      name: actor
      in: query
      description: The name of a person or service.
      schema: {type: string}
    AuditSince:
      name: since
      in: query
      description: Only entries from this time on.
      schema: {type: string, format: date-time}
    AuditUntil:
      name: until
      in: query
      description: Only entries before this time.
      schema: {type: string, format: date-time}
    Kind:
      name: kind
      in: query
      description: Only entries of this kind.
      schema: {$ref: "#/components/schemas/NetworkKind"}
    Verdict:
      name: verdict
      in: query
      description: Only entries with this verdict.
      schema: {$ref: "#/components/schemas/Verdict"}
    Wait:
      name: wait
      in: query
      description: >-
        Hold the answer for up to this many seconds, until the sandbox is settled, the command has
        ended or the template has no running build. Running out of time is not an error.
      schema: {type: integer, minimum: 0, maximum: 60, default: 0}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: >-
        Makes the create safe to repeat. For 24 hours, the same key and body answer 201 with the
        object that the first request made. The same key with another body, or one whose object has
        been deleted, answers 409 `conflict`.
      schema: {type: string, maxLength: 255}

  responses:
    Tunnel:
      description: >-
        A WebSocket with the subprotocol `ingle.tunnel.v1`. Binary messages carry the bytes, and an
        empty one means nothing. The text message `eof` ends the sender's stream alone. A close with
        any status but 1000 means that the tunnel was cut, as it is when its key or token ends.
    Done:
      description: Done.
    Error:
      description: A refusal or a failure. The status follows from the code.
      content: {application/json: {schema: {$ref: "#/components/schemas/ErrorBody"}}}
    Sandbox:
      description: The sandbox.
      content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}
    Snapshot:
      description: The snapshot.
      content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
    Host:
      description: The host.
      content: {application/json: {schema: {$ref: "#/components/schemas/Host"}}}
    CommandInfo:
      description: The command, as the guest reports it.
      content: {application/json: {schema: {$ref: "#/components/schemas/CommandInfo"}}}
    FileInfo:
      description: The file, as the guest reports it.
      content: {application/json: {schema: {$ref: "#/components/schemas/FileInfo"}}}
    Template:
      description: The template.
      content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}
    Archive:
      description: The archive.
      content: {application/json: {schema: {$ref: "#/components/schemas/Archive"}}}
    Secret:
      description: The secret, without its value.
      content: {application/json: {schema: {$ref: "#/components/schemas/Secret"}}}
    EgressPolicy:
      description: The egress policy.
      content: {application/json: {schema: {$ref: "#/components/schemas/EgressPolicy"}}}
    DefaultEgress:
      description: The team's default policy.
      content: {application/json: {schema: {$ref: "#/components/schemas/EgressRules"}}}
    EgressCeiling:
      description: The operator's ceiling.
      content: {application/json: {schema: {$ref: "#/components/schemas/EgressCeiling"}}}
    NetworkEventPage:
      description: One page of the log.
      content: {application/json: {schema: {$ref: "#/components/schemas/NetworkEventPage"}}}
    Team:
      description: The team.
      content: {application/json: {schema: {$ref: "#/components/schemas/Team"}}}
    Principal:
      description: The person or service.
      content: {application/json: {schema: {$ref: "#/components/schemas/Principal"}}}
    APIKey:
      description: The API key.
      content: {application/json: {schema: {$ref: "#/components/schemas/APIKey"}}}
    OIDCTrust:
      description: The OIDC trust.
      content: {application/json: {schema: {$ref: "#/components/schemas/OIDCTrust"}}}
    Grant:
      description: The grant.
      content: {application/json: {schema: {$ref: "#/components/schemas/Grant"}}}
    Session:
      description: The session, whose token is not shown again.
      content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}

  # Objects repeat the properties that they share, because allOf cannot extend a schema that has
  # additionalProperties: false.
  schemas:
    ID:
      description: An ID. No name looks like one.
      type: string
      pattern: "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"

    Name:
      description: Unique in the team among objects of one kind.
      type: string
      maxLength: 63
      pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$"

    NextCursor:
      description: The `cursor` of the next page. The last page has none.
      type: string

    SHA256:
      description: A SHA-256 in hex.
      type: string
      pattern: "^[0-9a-f]{64}$"

    Mode:
      description: Permission bits in octal.
      type: string
      pattern: "^0?[0-7]{3,4}$"
      example: "0644"

    Env:
      description: Environment variables, at most 128 KiB of names and values together.
      type: object
      maxProperties: 256
      additionalProperties: {type: string}

    Metadata:
      description: Labels for filtering. A key is 1 to 256 bytes long.
      type: object
      maxProperties: 64
      additionalProperties: {type: string, maxLength: 2048}

    PolicyRefs:
      description: Names or IDs of egress policies.
      type: array
      maxItems: 32
      items: {type: string}

    SecretRefs:
      description: >-
        Maps an environment variable to the name or ID of a secret. The variable holds a stand-in.
      type: object
      maxProperties: 64
      additionalProperties: {type: string}

    VCPU:
      description: Virtual CPUs.
      type: integer
      minimum: 1
      maximum: 32

    MemoryMiB:
      description: Memory in MiB.
      type: integer
      minimum: 256
      maximum: 65536

    DiskMiB:
      description: Disk in MiB.
      type: integer
      minimum: 512
      maximum: 1048576

    PauseAfterSeconds:
      description: Pauses the sandbox this long after it was last woken. Zero is off.
      type: integer
      minimum: 0
      maximum: 31536000

    PauseWhenIdleSeconds:
      description: >-
        Pauses the sandbox after this long with no command running, no traffic and next to no CPU.
        Zero is off.
      type: integer
      minimum: 0
      maximum: 31536000

    DeleteAfterPausedSeconds:
      description: >-
        Deletes the sandbox after a pause of this length. A resume cancels the countdown, and a new
        value starts it again. Zero is off.
      type: integer
      minimum: 0
      maximum: 31536000

    MaxRunSeconds:
      description: >-
        Caps `usage.run_seconds`. At the cap the sandbox is paused, and cannot be woken until the
        cap is raised. Zero is off.
      type: integer
      minimum: 0
      maximum: 31536000

    MaxCost:
      description: >-
        Caps `usage.cost`, as `max_run_seconds` caps time. An appliance with no rates refuses it
        with 400. Zero is off.
      type: number
      format: double
      minimum: 0

    CheckpointEverySeconds:
      description: Snapshots the sandbox this often while it runs. At least 5, or zero for never.
      type: integer
      minimum: 0
      maximum: 31536000

    CheckpointKeep:
      description: How many checkpoints stay. Zero means 3.
      type: integer
      minimum: 0
      maximum: 100

    DiskMiBPerSecond:
      description: Limits the sandbox's own disk, reads and writes together. Zero is off.
      type: integer
      minimum: 0
      maximum: 1048576

    NetworkMiBPerSecond:
      description: Limits the sandbox's egress connections, in each direction. Zero is off.
      type: integer
      minimum: 0
      maximum: 1048576

    MaxConnections:
      description: Lowers the operator's limit on the sandbox's open connections. Zero keeps it.
      type: integer
      minimum: 0
      maximum: 65536

    MaxRequestsPerSecond:
      description: Lowers the operator's limit on the requests that the broker reads. Zero keeps it.
      type: integer
      minimum: 0
      maximum: 1048576

    DeletionProtection:
      description: Makes the appliance refuse to delete the sandbox, by a call or a timer.
      type: boolean

    LogFiles:
      description: >-
        Absolute paths in the sandbox. What is added to those files goes into the audit trail. A
        fork does not inherit them.
      type: array
      maxItems: 16
      items: {type: string, maxLength: 4095}

    File:
      description: Something to place, byte for byte. Exactly one of `content`, `content_base64` and `source` is set.
      type: object
      additionalProperties: false
      properties:
        content: {type: string}
        content_base64: {type: string}
        source:
          description: A label for the upload that `sha256` names.
          type: string
        sha256: {$ref: "#/components/schemas/SHA256"}
        directory:
          description: The upload is a tar file of a directory's contents, which are added to what is there.
          type: boolean
        exclude:
          description: A record of the patterns that the caller left out of the directory.
          type: array
          items: {type: string}
        mode:
          description: The permission bits of a file in octal, `0644` by default. The files in a directory keep their own.
          type: string
        owner:
          description: A user's name or number, with an optional `:group`. Defaults to the user that commands run as.
          type: string

    Files:
      description: >-
        By absolute path. One is placed again only when its entry changes, and is left when its entry is removed.
      type: object
      maxProperties: 256
      additionalProperties: {$ref: "#/components/schemas/File"}

    SetupScript:
      description: >-
        Run by its `#!` line, or else by `/bin/sh -e`, with the sandbox's secrets and egress. Once it has
        succeeded, it runs again only when `setup_version` changes.
      type: string

    SetupVersion:
      description: >-
        A change runs the setup script again.
      type: integer

    SetupTimeoutSeconds:
      description: >-
        3600 at 0.
      type: integer
      minimum: 0

    StartCmd:
      description: >-
        Run in the background by `/bin/sh -c`, after each boot. It does not keep a sandbox from being idle.
      type: string

    ReadyCmd:
      description: >-
        Repeated by `/bin/sh -c` until it exits with 0.
      type: string

    ReadyTimeoutSeconds:
      description: >-
        300 at 0.
      type: integer
      minimum: 0

    AgentCmd:
      description: >-
        Runs the template's agent, by `/bin/sh -c` with the prompt as `$1`.
      type: string

    DesiredState:
      description: >-
        The sandbox is brought to it when it is set, and after a preparation that woke it. Timers and calls that wake
        the sandbox do not change it; a pause or a resume that is asked for does. Empty leaves power alone.
      type: string
      enum: [running, paused, ""]

    Preparation:
      description: How far a sandbox's files, setup script, start command and desired state have been carried out.
      type: object
      additionalProperties: false
      required: [state]
      properties:
        state: {type: string, enum: [running, ready, failed]}
        step:
          description: The one that is running or has failed.
          type: string
          enum: [files, setup_script, start_cmd, ready_cmd, desired_state]
        message:
          description: Progress, or the cause of a failure with the end of the command's output.
          type: string
        setup_version:
          description: That of the last run of the script that succeeded.
          type: integer

    TokenRequest:
      type: object
      additionalProperties: false
      properties:
        expires_in_seconds:
          description: 3600 at 0.
          type: integer
          minimum: 0
          maximum: 604800

    Token:
      description: Stands in for an API key on one sandbox. It can read, pause, resume and restart it, and use its commands, files, ports, SSH, private previews and logs.
      type: object
      additionalProperties: false
      required: [id, sandbox_id, token, expires_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        sandbox_id: {$ref: "#/components/schemas/ID"}
        token: {type: string, format: password}
        expires_at: {type: string, format: date-time}

    Caller:
      description: The team is the one that the call was made in.
      type: object
      additionalProperties: false
      required: [name, principal_id, role, team_id, team_name]
      properties:
        name:
          description: That of a person or a service.
          type: string
        principal_id: {$ref: "#/components/schemas/ID"}
        role: {$ref: "#/components/schemas/Role"}
        team_id: {$ref: "#/components/schemas/ID"}
        team_name: {type: string}
        sandbox_id:
          description: The one sandbox that a token is for. A key has none.
          type: string
        expires_at:
          description: A key that never expires has none.
          type: string
          format: date-time

    SSHHostKey:
      type: object
      additionalProperties: false
      required: [public_key]
      properties:
        public_key:
          description: Written as in `known_hosts`.
          type: string

    PreviewAccess:
      description: A private preview needs a token.
      type: string
      enum: [private, public]
      default: private

    RewriteHost:
      description: Presents requests as made to `http://localhost:PORT`, for a server that refuses other names.
      type: boolean

    PreviewSpec:
      type: object
      additionalProperties: false
      properties:
        access: {$ref: "#/components/schemas/PreviewAccess"}
        rewrite_host: {$ref: "#/components/schemas/RewriteHost"}

    Preview:
      description: A URL for one port of a sandbox. It ends with the sandbox, and a fork does not inherit it.
      type: object
      additionalProperties: false
      required: [id, sandbox_id, port, access, url, token_version, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        sandbox_id: {$ref: "#/components/schemas/ID"}
        port: {type: integer}
        access: {$ref: "#/components/schemas/PreviewAccess"}
        rewrite_host: {$ref: "#/components/schemas/RewriteHost"}
        url:
          description: The preview's origin, with no token and no slash at the end.
          type: string
        token_version:
          description: Starts at 1, and rises each time all of its tokens are revoked.
          type: integer
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    PreviewPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Preview"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    PreviewToken:
      description: >-
        Opens one preview, in the header `Ingle-Preview-Token` or the query parameter
        `ingle_preview_token`. `token` and `url` are shown only when it is made.
      type: object
      additionalProperties: false
      required: [id, expires_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        token: {type: string, format: password}
        url:
          description: The preview's URL with the token in it.
          type: string
          format: password
        expires_at: {type: string, format: date-time}

    PreviewTokenPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/PreviewToken"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    InlineSecrets:
      description: >-
        Maps an environment variable to a secret that is made with the sandbox and deleted with it.
        They are returned among `secrets`.
      type: object
      writeOnly: true
      additionalProperties: {$ref: "#/components/schemas/InlineSecret"}

    InlineSecret:
      description: It has a `preset`, or else `hosts` with `auth`, `per_host` or both.
      type: object
      additionalProperties: false
      required: [value]
      properties:
        preset: {$ref: "#/components/schemas/SecretPresetName"}
        hosts: {$ref: "#/components/schemas/SecretHosts"}
        auth: {$ref: "#/components/schemas/SecretAuth"}
        per_host: {$ref: "#/components/schemas/SecretPerHost"}
        scope: {$ref: "#/components/schemas/SecretScope"}
        value: {$ref: "#/components/schemas/SecretValue"}

    Prompt:
      description: Is given to the agent of the sandbox's template, as `$1` of its `agent_cmd`.
      type: string

    Host:
      description: "`vcpu` and `memory_mib` count what running sandboxes have been given. `disk_mib` is the file system of the data directory."
      type: object
      additionalProperties: false
      required: [id, name, state, version, vmm, cpu, last_seen_at, vcpu, memory_mib, disk_mib, sandboxes, running_sandboxes]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        name: {type: string}
        state:
          description: >-
            A `draining` host takes no sandbox and is moving its own away. A `drained` one has none,
            and nothing that is not uploaded. The lease of a `lost` one has lapsed.
          type: string
          enum: [ready, draining, drained, lost]
        status_message:
          description: What holds up a drain.
          type: string
        labels:
          description: What a sandbox's `host_labels` are matched with.
          type: object
          additionalProperties: {type: string}
        version:
          description: That of its appliance.
          type: string
        cpu:
          description: Its processor. Saved memory runs only on the same CPU and VMM.
          type: string
        last_seen_at:
          description: When it last renewed its lease. Its figures are from then.
          type: string
          format: date-time
        vmm: {$ref: "#/components/schemas/VMM"}
        vcpu: {$ref: "#/components/schemas/Capacity"}
        memory_mib: {$ref: "#/components/schemas/Capacity"}
        disk_mib: {$ref: "#/components/schemas/Capacity"}
        sandboxes: {type: integer}
        running_sandboxes: {type: integer}

    HostLabels:
      description: >-
        Labels that the sandbox's host must all have. A name has the form of a value. A change to
        labels that its host lacks moves the sandbox, in the background and with its processes. A
        fork does not inherit them.
      type: object
      maxProperties: 32
      additionalProperties: {type: string, pattern: "^[A-Za-z0-9]([A-Za-z0-9._/-]{0,61}[A-Za-z0-9])?$"}

    Failover:
      description: >-
        When the sandbox's host is lost, another restores its last uploaded checkpoint. It takes
        `checkpoint_every_seconds` and a fleet. Such a sandbox is frozen while its host cannot reach
        the database.
      type: boolean

    Storage:
      description: Where the files of a sandbox, a snapshot or a template's newest version are.
      type: object
      additionalProperties: false
      required: [saved_here, uploaded]
      properties:
        saved_here:
          description: True while a host of the installation has them on its disk.
          type: boolean
        uploaded:
          description: >-
            True once the bucket has all of them. That never holds for a running sandbox, whose
            checkpoints are uploaded instead.
          type: boolean
        uploaded_at: {type: string, format: date-time}
        uploaded_bytes:
          description: What that upload sent, which leaves out what the bucket already had.
          type: integer
          format: int64

    Recovery:
      description: The last time that a sandbox went back to an earlier state without being asked.
      type: object
      additionalProperties: false
      required: [cause, at, saved_at, lost_seconds]
      properties:
        cause:
          description: >-
            `host_lost` if its host's lease lapsed or the host was removed, and `damaged` if its
            newest upload had a corrupt or missing chunk. Allow for others.
          type: string
        at: {type: string, format: date-time}
        from_host:
          description: The name of the host that was lost.
          type: string
        saved_at:
          description: The instant that it went back to.
          type: string
          format: date-time
        checkpoint_id:
          description: The checkpoint that held that instant, unless a pause did.
          type: string
        lost_seconds:
          description: The time from `saved_at` to when it was last known to run.
          type: number
          format: double
        kept_snapshot_id:
          description: A snapshot of the newer state, once there is one.
          type: string

    Bucket:
      description: The installation's object storage, as the host that answers sees it.
      type: object
      additionalProperties: false
      required: [chunks, stored_bytes]
      properties:
        url:
          description: Absent if there is none.
          type: string
        chunks: {type: integer, format: int64}
        stored_bytes:
          description: What the chunks take, compressed and of all teams.
          type: integer
          format: int64
        status_message:
          description: Why the last request to it failed, if that did.
          type: string

    Collection:
      type: object
      additionalProperties: false
      required: [removed_objects, removed_bytes]
      properties:
        removed_objects: {type: integer, format: int64}
        removed_bytes: {type: integer, format: int64}

    HostPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Host"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    Capacity:
      type: object
      additionalProperties: false
      required: [total, used]
      properties:
        total: {type: integer, format: int64}
        limit:
          description: What admission lets `used` reach. Absent if that is not checked.
          type: integer
          format: int64
        used: {type: integer, format: int64}

    ErrorBody:
      description: The body of every response with a status of 400 or above.
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}

    Error:
      type: object
      additionalProperties: false
      required: [code, message]
      properties:
        code:
          description: Codes are stable; messages are not.
          type: string
          enum:
            - invalid
            - unauthorized
            - forbidden
            - not_found
            - file_not_found
            - command_not_found
            - port_closed
            - route_not_found
            - method_not_allowed
            - name_taken
            - conflict
            - too_large
            - no_capacity
            - quota_exceeded
            - internal
            - guest_failed
            - host_failed
            - unavailable
            - disk_full
        message:
          description: The cause and, where there is one, the fix.
          type: string
        field:
          description: The input at fault, written like `allow[0].host` or `env["PATH"]`.
          type: string
        installation_id:
          description: The installation that answered.
          type: string
        temporary:
          description: With `no_capacity` or `quota_exceeded`, says that it is due to work that will end by itself.
          type: boolean

    Health:
      type: object
      additionalProperties: false
      required: [status, version, installation_id, vmm]
      properties:
        status: {type: string}
        version: {type: string}
        installation_id: {type: string}
        vmm: {$ref: "#/components/schemas/VMM"}
        warnings: {type: array, items: {type: string}}

    Readiness:
      type: object
      additionalProperties: false
      required: [status]
      properties:
        status: {type: string, enum: [ready]}

    VMM:
      description: The virtual machine monitor that the appliance drives.
      type: object
      additionalProperties: false
      required: [name, version, emulated]
      properties:
        name: {type: string, enum: [firecracker, qemu]}
        version: {type: string}
        emulated:
          description: True under software emulation, which is not a security boundary.
          type: boolean

    SandboxState:
      description: >-
        The settled states are `running`, `paused` (memory and disk are saved), `stopped` (only the
        disk is kept) and `failed` (the create did not finish; it can only be deleted).
      type: string
      enum: [creating, running, pausing, paused, resuming, restarting, rolling_back, stopped, failed, deleting]

    SandboxSpec:
      description: >-
        The name is the guest's hostname; one is made up when it is left out. The size defaults to
        the template's. At most one of `template`, `from_image`, `from_snapshot` and `from_sandbox`
        is set.


        `egress_policies` and `egress` add up. With no policy and no rule of its own that allows, the
        sandbox has its team's default policy.


        A sandbox from a snapshot or another sandbox is a fork. It continues its source's processes
        and has its size; another size is refused with 400. It inherits `egress_policies`, `egress`,
        `secrets` and `env` where they are left out, but not where they are empty.
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        template:
          description: The name or ID of a template. Defaults to `base`, except in a fork.
          type: string
        from_snapshot:
          description: The name or ID of a snapshot to fork.
          type: string
        from_sandbox:
          description: The name or ID of a sandbox to fork.
          type: string
        from_image:
          description: >-
            An OCI reference, for which the appliance keeps an automatic template. `registry_auth`
            logs in to its registry, goes when the sandbox does, and is never returned.
          type: string
        registry_auth: {$ref: "#/components/schemas/RegistryAuth"}
        inline_secrets: {$ref: "#/components/schemas/InlineSecrets"}
        egress_policies: {$ref: "#/components/schemas/PolicyRefs"}
        egress: {$ref: "#/components/schemas/EgressRules"}
        secrets: {$ref: "#/components/schemas/SecretRefs"}
        env: {$ref: "#/components/schemas/Env"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        vcpu: {$ref: "#/components/schemas/VCPU"}
        memory_mib: {$ref: "#/components/schemas/MemoryMiB"}
        disk_mib: {$ref: "#/components/schemas/DiskMiB"}
        pause_after_seconds: {$ref: "#/components/schemas/PauseAfterSeconds"}
        pause_when_idle_seconds: {$ref: "#/components/schemas/PauseWhenIdleSeconds"}
        delete_after_paused_seconds: {$ref: "#/components/schemas/DeleteAfterPausedSeconds"}
        max_run_seconds: {$ref: "#/components/schemas/MaxRunSeconds"}
        max_cost: {$ref: "#/components/schemas/MaxCost"}
        checkpoint_every_seconds: {$ref: "#/components/schemas/CheckpointEverySeconds"}
        checkpoint_keep: {$ref: "#/components/schemas/CheckpointKeep"}
        failover: {$ref: "#/components/schemas/Failover"}
        disk_mib_per_second: {$ref: "#/components/schemas/DiskMiBPerSecond"}
        network_mib_per_second: {$ref: "#/components/schemas/NetworkMiBPerSecond"}
        max_connections: {$ref: "#/components/schemas/MaxConnections"}
        max_requests_per_second: {$ref: "#/components/schemas/MaxRequestsPerSecond"}
        deletion_protection: {$ref: "#/components/schemas/DeletionProtection"}
        log_files: {$ref: "#/components/schemas/LogFiles"}
        host_labels: {$ref: "#/components/schemas/HostLabels"}
        template_version:
          description: One of the template's `versions`, by default the newest.
          type: integer
        files: {$ref: "#/components/schemas/Files"}
        setup_script: {$ref: "#/components/schemas/SetupScript"}
        setup_version: {$ref: "#/components/schemas/SetupVersion"}
        setup_timeout_seconds: {$ref: "#/components/schemas/SetupTimeoutSeconds"}
        start_cmd: {$ref: "#/components/schemas/StartCmd"}
        ready_cmd: {$ref: "#/components/schemas/ReadyCmd"}
        ready_timeout_seconds: {$ref: "#/components/schemas/ReadyTimeoutSeconds"}
        desired_state: {$ref: "#/components/schemas/DesiredState"}

    SandboxUpdate:
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/NewOwner"}
        template:
          description: Can only be another way to refer to the same template.
          type: string
        from_snapshot:
          description: Can only be another way to refer to the same snapshot, or empty.
          type: string
        egress_policies: {$ref: "#/components/schemas/PolicyRefs"}
        egress: {$ref: "#/components/schemas/EgressRules"}
        secrets: {$ref: "#/components/schemas/SecretRefs"}
        env: {$ref: "#/components/schemas/Env"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        vcpu: {$ref: "#/components/schemas/VCPU"}
        memory_mib: {$ref: "#/components/schemas/MemoryMiB"}
        disk_mib: {$ref: "#/components/schemas/DiskMiB"}
        pause_after_seconds: {$ref: "#/components/schemas/PauseAfterSeconds"}
        pause_when_idle_seconds: {$ref: "#/components/schemas/PauseWhenIdleSeconds"}
        delete_after_paused_seconds: {$ref: "#/components/schemas/DeleteAfterPausedSeconds"}
        max_run_seconds: {$ref: "#/components/schemas/MaxRunSeconds"}
        max_cost: {$ref: "#/components/schemas/MaxCost"}
        checkpoint_every_seconds: {$ref: "#/components/schemas/CheckpointEverySeconds"}
        checkpoint_keep: {$ref: "#/components/schemas/CheckpointKeep"}
        failover: {$ref: "#/components/schemas/Failover"}
        disk_mib_per_second: {$ref: "#/components/schemas/DiskMiBPerSecond"}
        network_mib_per_second: {$ref: "#/components/schemas/NetworkMiBPerSecond"}
        max_connections: {$ref: "#/components/schemas/MaxConnections"}
        max_requests_per_second: {$ref: "#/components/schemas/MaxRequestsPerSecond"}
        deletion_protection: {$ref: "#/components/schemas/DeletionProtection"}
        log_files: {$ref: "#/components/schemas/LogFiles"}
        host_labels: {$ref: "#/components/schemas/HostLabels"}
        template_version:
          description: Moves it to another version. That ends its processes and discards every file outside its persistent paths.
          type: integer
        files: {$ref: "#/components/schemas/Files"}
        setup_script: {$ref: "#/components/schemas/SetupScript"}
        setup_version: {$ref: "#/components/schemas/SetupVersion"}
        setup_timeout_seconds: {$ref: "#/components/schemas/SetupTimeoutSeconds"}
        start_cmd: {$ref: "#/components/schemas/StartCmd"}
        ready_cmd: {$ref: "#/components/schemas/ReadyCmd"}
        ready_timeout_seconds: {$ref: "#/components/schemas/ReadyTimeoutSeconds"}
        desired_state: {$ref: "#/components/schemas/DesiredState"}

    Sandbox:
      description: A sandbox's spec, with defaults filled in, and its status.
      type: object
      additionalProperties: false
      required: [id, name, owner_id, owner_name, vcpu, memory_mib, disk_mib, state, template_id, usage, host_id, host_name, storage, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        owner_id: {$ref: "#/components/schemas/ID"}
        owner_name: {$ref: "#/components/schemas/OwnerName"}
        template:
          description: A fork has none.
          type: string
        from_snapshot: {type: string}
        from_sandbox: {type: string}
        from_image: {type: string}
        registry_auth: {$ref: "#/components/schemas/RegistryAuth"}
        inline_secrets: {$ref: "#/components/schemas/InlineSecrets"}
        egress_policies: {$ref: "#/components/schemas/PolicyRefs"}
        egress: {$ref: "#/components/schemas/EgressRules"}
        secrets: {$ref: "#/components/schemas/SecretRefs"}
        env: {$ref: "#/components/schemas/Env"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        vcpu: {$ref: "#/components/schemas/VCPU"}
        memory_mib: {$ref: "#/components/schemas/MemoryMiB"}
        disk_mib: {$ref: "#/components/schemas/DiskMiB"}
        pause_after_seconds: {$ref: "#/components/schemas/PauseAfterSeconds"}
        pause_when_idle_seconds: {$ref: "#/components/schemas/PauseWhenIdleSeconds"}
        delete_after_paused_seconds: {$ref: "#/components/schemas/DeleteAfterPausedSeconds"}
        max_run_seconds: {$ref: "#/components/schemas/MaxRunSeconds"}
        max_cost: {$ref: "#/components/schemas/MaxCost"}
        checkpoint_every_seconds: {$ref: "#/components/schemas/CheckpointEverySeconds"}
        checkpoint_keep: {$ref: "#/components/schemas/CheckpointKeep"}
        failover: {$ref: "#/components/schemas/Failover"}
        disk_mib_per_second: {$ref: "#/components/schemas/DiskMiBPerSecond"}
        network_mib_per_second: {$ref: "#/components/schemas/NetworkMiBPerSecond"}
        max_connections: {$ref: "#/components/schemas/MaxConnections"}
        max_requests_per_second: {$ref: "#/components/schemas/MaxRequestsPerSecond"}
        deletion_protection: {$ref: "#/components/schemas/DeletionProtection"}
        log_files: {$ref: "#/components/schemas/LogFiles"}
        host_labels: {$ref: "#/components/schemas/HostLabels"}
        state: {$ref: "#/components/schemas/SandboxState"}
        status_message:
          description: >-
            The progress of a create, or why the sandbox failed, stopped or lost its memory.
          type: string
        template_id: {$ref: "#/components/schemas/ID"}
        template_version:
          description: Zero while the template's first build runs.
          type: integer
          minimum: 0
        snapshot_id:
          description: The snapshot that `from_snapshot` was bound to.
          type: string
        parent_id:
          description: The sandbox that a fork came from, directly or through a snapshot.
          type: string
        usage: {$ref: "#/components/schemas/Usage"}
        host_id:
          description: Where it is now. A drain or a failover changes that.
          type: string
        host_name: {type: string}
        host_lost:
          description: True while that host's lease has lapsed. `state` is then the last that was known.
          type: boolean
        storage: {$ref: "#/components/schemas/Storage"}
        recovery_point_at:
          description: The instant of its newest state in the bucket, from a pause or a checkpoint.
          type: string
          format: date-time
        last_recovery: {$ref: "#/components/schemas/Recovery"}
        delete_at:
          description: When `delete_after_paused_seconds` will delete it.
          type: string
          format: date-time
        stale_guest:
          description: True if a restart would give it a newer kernel or agent.
          type: boolean
        egress_bindings:
          description: One entry for each of `egress_policies`, in order.
          type: array
          items: {$ref: "#/components/schemas/Binding"}
        secret_bindings:
          description: Has the keys of `secrets`.
          type: object
          additionalProperties: {$ref: "#/components/schemas/Binding"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        files: {$ref: "#/components/schemas/Files"}
        setup_script: {$ref: "#/components/schemas/SetupScript"}
        setup_version: {$ref: "#/components/schemas/SetupVersion"}
        setup_timeout_seconds: {$ref: "#/components/schemas/SetupTimeoutSeconds"}
        start_cmd: {$ref: "#/components/schemas/StartCmd"}
        ready_cmd: {$ref: "#/components/schemas/ReadyCmd"}
        ready_timeout_seconds: {$ref: "#/components/schemas/ReadyTimeoutSeconds"}
        desired_state: {$ref: "#/components/schemas/DesiredState"}
        latest_template_version:
          description: The template's newest, unless it has been deleted.
          type: integer
        persistent_paths:
          description: The directories that a move to another version keeps.
          type: array
          items: {type: string}
        agent_cmd: {$ref: "#/components/schemas/AgentCmd"}
        preparation: {$ref: "#/components/schemas/Preparation"}

    SandboxPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    Usage:
      description: What a sandbox has used since it was created.
      type: object
      additionalProperties: false
      required: [run_seconds, vcpu_seconds, gib_seconds, cost, stored_bytes]
      properties:
        run_seconds: {type: number, format: double}
        vcpu_seconds: {type: number, format: double}
        gib_seconds: {type: number, format: double}
        cost:
          description: At the operator's rates, in the operator's currency.
          type: number
          format: double
        stored_bytes:
          description: What its disk and saved memory take now, shared data included.
          type: integer
          format: int64

    RollbackRequest:
      type: object
      additionalProperties: false
      required: [snapshot]
      properties:
        snapshot:
          description: >-
            The name or ID of a snapshot of the sandbox, or of the one it was forked from.
          type: string

    SnapshotSpec:
      description: A name is made up when it is left out.
      type: object
      additionalProperties: false
      required: [sandbox]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        sandbox:
          description: The name or ID of a sandbox.
          type: string

    SnapshotUpdate:
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/NewOwner"}

    Snapshot:
      description: >-
        A sandbox's memory and disk from one instant. It never changes, its name and owner aside,
        and it outlives its sandbox.
      type: object
      additionalProperties: false
      required: [id, name, owner_id, owner_name, sandbox, sandbox_id, has_memory, template_id, template_version, vcpu, memory_mib, disk_mib, stored_bytes, storage, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        owner_id: {$ref: "#/components/schemas/ID"}
        owner_name: {$ref: "#/components/schemas/OwnerName"}
        sandbox: {type: string}
        sandbox_id: {$ref: "#/components/schemas/ID"}
        checkpoint:
          description: >-
            True for one that a timer took. It is deleted when it falls out of `checkpoint_keep`, or
            with its sandbox, unless it has been renamed.
          type: boolean
        has_memory:
          description: False for a snapshot of a stopped sandbox.
          type: boolean
        template_id: {$ref: "#/components/schemas/ID"}
        template_version: {type: integer}
        vcpu: {$ref: "#/components/schemas/VCPU"}
        memory_mib: {$ref: "#/components/schemas/MemoryMiB"}
        disk_mib: {$ref: "#/components/schemas/DiskMiB"}
        stored_bytes:
          description: What it takes on the host, shared data included.
          type: integer
          format: int64
        storage: {$ref: "#/components/schemas/Storage"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    SnapshotPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    Binding:
      description: The object that a reference was bound to.
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        revoked:
          description: >-
            True once the object is deleted, or is a secret that the sandbox user who bound it no
            longer reaches. It then grants nothing, and an update that sends the reference again
            binds it anew.
          type: boolean

    NetworkKind:
      description: A refused lookup, a TCP connection, or an HTTP request that the broker read.
      type: string
      enum: [dns, connection, request]

    Verdict:
      description: A `failed` one was allowed, but the upstream could not be reached or trusted.
      type: string
      enum: [allowed, denied, failed]

    Cause:
      description: |
        The cause of a verdict other than `allowed`.

        - `rule`: no rule allows it.
        - `deny`: a rule denies it.
        - `ceiling`: it is outside the operator's ceiling.
        - `host`: the destination, SNI and Host disagree.
        - `address`: the upstream's address is out of reach.
        - `secret`: a stand-in is unknown here, or used outside its secret's hosts, form or scope.
        - `plain-http`: a secret would have travelled unencrypted.
        - `protocol`: the broker does not carry this.
        - `limit`: the sandbox has too much in progress.
        - `upstream`: the upstream could not be reached or trusted.
      type: string
      enum: [rule, deny, ceiling, host, address, secret, plain-http, protocol, limit, upstream]

    RuleFrom:
      description: >-
        Where `rule` comes from: a named policy, the sandbox's own `egress`, the team's default
        policy or the operator's ceiling.
      type: string
      enum: [policy, sandbox, default, ceiling]

    NetworkEvent:
      description: >-
        Never holds a secret's value, a header or a query string. `rule` is the one that allowed or
        denied it, in normal form, and `suggestion` is one that would allow it.
      type: object
      additionalProperties: false
      required: [id, time, kind, verdict, host]
      properties:
        id:
          description: Rises within one log.
          type: integer
          format: int64
        time: {type: string, format: date-time}
        kind: {$ref: "#/components/schemas/NetworkKind"}
        verdict: {$ref: "#/components/schemas/Verdict"}
        cause: {$ref: "#/components/schemas/Cause"}
        reason:
          description: Explains a verdict other than `allowed`.
          type: string
        rule: {$ref: "#/components/schemas/EgressRule"}
        rule_from: {$ref: "#/components/schemas/RuleFrom"}
        policy_id:
          description: Set for a rule of a named policy.
          type: string
        suggestion: {$ref: "#/components/schemas/EgressRule"}
        sandbox_id:
          description: Who called, in a secret's log.
          type: string
        sandbox_name: {type: string}
        template_id:
          description: The template whose build called, in a secret's log.
          type: string
        template_name: {type: string}
        host:
          description: The name asked for, or the address when there was no name.
          type: string
        port: {type: integer}
        address:
          description: The address that the broker connected to.
          type: string
        method: {type: string}
        path: {type: string}
        status: {type: integer}
        secret_ids:
          description: The secrets that the broker put into the request.
          type: array
          items: {type: string}
        refused_secret_ids:
          description: The secrets that the request asked for and did not get.
          type: array
          items: {type: string}
        bytes_sent: {type: integer, format: int64}
        bytes_received: {type: integer, format: int64}
        latency_ms:
          description: The time until the upstream accepted the connection or began its response.
          type: integer
          format: int64
        duration_ms: {type: integer, format: int64}

    NetworkEventPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/NetworkEvent"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    AuditEvent:
      description: Which of the optional fields an entry has depends on its `kind`.
      type: object
      additionalProperties: false
      required: [id, time, kind, source]
      properties:
        id:
          description: Rises through the team's trail.
          type: integer
          format: int64
        time:
          description: When the host recorded it.
          type: string
          format: date-time
        kind: {type: string, enum: [call, command, output, file, network, lifecycle, console, log]}
        action:
          description: >-
            What happened, such as `start`, `end`, `write` or `pause`. `relocate` is a move to another
            host that lost nothing, and `recover` a return to an earlier upload. `drop` says that
            entries are missing.
          type: string
        source:
          description: Whether the host observed it or the guest reported it. A guest can lie.
          type: string
          enum: [host, guest]
        actor:
          description: The person or service whose call caused it.
          type: string
        key_id:
          description: Their API key or OIDC trust.
          type: string
        token_id:
          description: The sandbox's token or the session that stood in for that.
          type: string
        request_id: {type: string}
        sandbox_id: {type: string}
        sandbox_name: {type: string}
        method: {type: string}
        path:
          description: That of a call or of a file.
          type: string
        status: {type: integer}
        remote_address: {type: string}
        error_code:
          description: That of a call that was refused or failed.
          type: string
        target:
          description: >-
            What else it was about: the path in the sandbox that a call named, the ID of what it
            created, where a symlink points, where a directory was, a snapshot's ID, or the host that
            a sandbox went to.
          type: string
        state: {$ref: "#/components/schemas/SandboxState"}
        command_id: {type: string}
        args: {type: array, items: {type: string}}
        user: {type: string}
        working_dir: {type: string}
        exit: {$ref: "#/components/schemas/Exit"}
        stream: {type: string, enum: [stdout, stderr]}
        text:
          description: Output, with U+FFFD for bytes that are not UTF-8, or else a message.
          type: string
        truncated:
          description: A limit kept more from being recorded.
          type: boolean
        size:
          description: In bytes, of a file or of saved state.
          type: integer
          format: int64
        sha256: {$ref: "#/components/schemas/SHA256"}
        duration_ms: {type: integer, format: int64}
        network: {$ref: "#/components/schemas/NetworkEvent"}

    AuditEventPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/AuditEvent"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    ShellCommand:
      description: Run by `/bin/sh -c`.
      type: string
      maxLength: 122880

    Args:
      description: A program and its arguments, run with no shell.
      type: array
      items: {type: string, maxLength: 122880}

    TimeoutSeconds:
      description: >-
        Kills the command's process group after this much running time. Zero means no limit.
      type: integer
      minimum: 0
      maximum: 31536000

    ExitCode:
      description: >-
        Follows the shell: 124 after a timeout, 126 or 127 when the program could not be run, 128
        plus the number of a fatal signal.
      type: integer

    ExecRequest:
      description: >-
        Exactly one of `command`, `args` and `prompt` is set. `env` adds to the sandbox's environment
        and wins over it. `working_dir` and `user` default to the template's.
      type: object
      additionalProperties: false
      properties:
        command: {$ref: "#/components/schemas/ShellCommand"}
        args: {$ref: "#/components/schemas/Args"}
        prompt: {$ref: "#/components/schemas/Prompt"}
        env: {$ref: "#/components/schemas/Env"}
        working_dir: {type: string}
        user: {type: string}
        timeout_seconds: {$ref: "#/components/schemas/TimeoutSeconds"}
        stdin: {type: string}
        encoding:
          description: >-
            Applies to `stdin` and to the result. With `utf8`, invalid bytes in the output become
            U+FFFD.
          type: string
          enum: [utf8, base64]
          default: utf8

    ExecResult:
      type: object
      additionalProperties: false
      required: [exit_code, stdout, stderr]
      properties:
        exit_code: {$ref: "#/components/schemas/ExitCode"}
        timed_out: {type: boolean}
        stdout: {type: string}
        stderr: {type: string}
        truncated:
          description: True when output beyond 8 MiB on either stream was dropped.
          type: boolean

    StreamRequest:
      description: >-
        Exactly one of `command`, `args` and `prompt` is set. `env` adds to the sandbox's environment
        and wins over it. `working_dir` and `user` default to the template's.
      type: object
      additionalProperties: false
      properties:
        command: {$ref: "#/components/schemas/ShellCommand"}
        args: {$ref: "#/components/schemas/Args"}
        prompt: {$ref: "#/components/schemas/Prompt"}
        env: {$ref: "#/components/schemas/Env"}
        working_dir: {type: string}
        user: {type: string}
        timeout_seconds: {$ref: "#/components/schemas/TimeoutSeconds"}
        open_stdin:
          description: Keeps the command's input open for writes. Otherwise it is empty.
          type: boolean
        terminal: {$ref: "#/components/schemas/TerminalSize"}

    DetachRequest:
      description: The fields are those of a StreamRequest, and `id`.
      type: object
      additionalProperties: false
      properties:
        id:
          description: >-
            Written like a name, and made up when it is left out. Starting an ID that the sandbox
            has already returns that command and starts nothing.
          type: string
        command: {$ref: "#/components/schemas/ShellCommand"}
        args: {$ref: "#/components/schemas/Args"}
        prompt: {$ref: "#/components/schemas/Prompt"}
        env: {$ref: "#/components/schemas/Env"}
        working_dir: {type: string}
        user: {type: string}
        timeout_seconds: {$ref: "#/components/schemas/TimeoutSeconds"}
        open_stdin: {type: boolean}
        terminal: {$ref: "#/components/schemas/TerminalSize"}

    TerminalSize:
      description: >-
        The size of a pseudo-terminal, in characters. A command on one has its input open, and its
        output is all stdout.
      type: object
      additionalProperties: false
      required: [columns, rows]
      properties:
        columns: {type: integer}
        rows: {type: integer}

    CommandInfo:
      description: It has no `exit` while it runs.
      type: object
      additionalProperties: false
      required: [id, args, started_at]
      properties:
        id: {type: string}
        args: {type: array, items: {type: string}}
        detached: {type: boolean}
        started_at: {type: string, format: date-time}
        exit: {$ref: "#/components/schemas/Exit"}

    CommandInfoPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/CommandInfo"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    StreamEvent:
      description: A reader skips types that it does not know.
      type: object
      additionalProperties: false
      required: [type]
      properties:
        type: {type: string, enum: [start, stdout, stderr, gap, keepalive, exit, error]}
        command_id:
          description: Set on `start`.
          type: string
        data:
          description: Set on `stdout` and `stderr`, in base64.
          type: string
          format: byte
        offset:
          description: In a detached command's output, where to read on from after this event.
          type: integer
          format: int64
        exit: {$ref: "#/components/schemas/Exit"}
        error: {$ref: "#/components/schemas/Error"}

    Exit:
      type: object
      additionalProperties: false
      required: [exit_code]
      properties:
        exit_code: {$ref: "#/components/schemas/ExitCode"}
        timed_out: {type: boolean}

    SignalRequest:
      type: object
      additionalProperties: false
      required: [signal]
      properties:
        signal: {type: string, example: SIGTERM}

    FileInfo:
      type: object
      additionalProperties: false
      required: [name, type, size, mode, modified_at]
      properties:
        name: {type: string}
        type: {type: string, enum: [file, directory, symlink, other]}
        size: {type: integer, format: int64}
        mode: {$ref: "#/components/schemas/Mode"}
        modified_at: {type: string, format: date-time}
        target:
          description: Where a symlink points.
          type: string

    FileInfoPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/FileInfo"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    BuildState:
      description: Only a built-in template that nothing has used yet is `pending`.
      type: string
      enum: [pending, building, ready, failed, cancelled]

    Steps:
      type: array
      maxItems: 100
      items: {$ref: "#/components/schemas/Step"}

    Step:
      description: >-
        Exactly one field is set. `env`, `workdir` and `user` hold for later steps and become the
        defaults of sandboxes. `workdir` and `user` are created if they do not exist.
      type: object
      additionalProperties: false
      properties:
        run: {$ref: "#/components/schemas/ShellCommand"}
        env: {$ref: "#/components/schemas/Env"}
        workdir: {type: string}
        user: {type: string}
        copy: {$ref: "#/components/schemas/Copy"}

    Copy:
      description: A `File` and the path that it gets. A relative one starts at the working directory.
      type: object
      additionalProperties: false
      required: [destination]
      properties:
        destination: {type: string}
        content: {type: string}
        content_base64: {type: string}
        source:
          description: A label for the upload that `sha256` names.
          type: string
        sha256: {$ref: "#/components/schemas/SHA256"}
        directory:
          description: The upload is a tar file of a directory's contents, which are added to what is there.
          type: boolean
        exclude:
          description: A record of the patterns that the caller left out of the directory.
          type: array
          items: {type: string}
        mode:
          description: The permission bits of a file in octal, `0644` by default. The files in a directory keep their own.
          type: string
        owner:
          description: A user's name or number, with an optional `:group`. Defaults to the user that commands run as.
          type: string

    RegistryAuth:
      description: A login to the registry of `from_image`. A change of it starts no build, unless the latest one did not succeed.
      type: object
      additionalProperties: false
      required: [username]
      properties:
        username: {type: string}
        password:
          description: Never returned. An update without it keeps the stored one, if the registry and the user are the same.
          type: string
          format: password

    Triggers:
      description: >-
        A change starts a build with no cache.
      type: object
      maxProperties: 64
      additionalProperties: {type: string}

    RebuildRequest:
      type: object
      additionalProperties: false
      properties:
        cache:
          description: Lets unchanged leading steps be reused.
          type: boolean

    TemplateDefaults:
      description: What the current version gives its sandboxes, with what it inherits filled in.
      type: object
      additionalProperties: false
      properties:
        vcpu: {type: integer}
        memory_mib: {type: integer}
        disk_mib: {type: integer}
        start_cmd: {$ref: "#/components/schemas/StartCmd"}
        ready_cmd: {$ref: "#/components/schemas/ReadyCmd"}
        ready_timeout_seconds: {$ref: "#/components/schemas/ReadyTimeoutSeconds"}
        agent_cmd: {$ref: "#/components/schemas/AgentCmd"}
        persistent_paths: {type: array, items: {type: string}}
        env: {type: object, additionalProperties: {type: string}}
        user: {type: string}
        working_dir: {type: string}

    PersistentPaths:
      description: >-
        Kept on a sandbox's own disk, apart from the root image. The default is the parent's, or
        /workspace and /home.
      type: array
      maxItems: 16
      items: {type: string}

    WarmPool:
      description: >-
        How many guests of the current version, at the template's size, each host keeps restored for new
        sandboxes. A change starts no build, and no child inherits it.
      type: integer
      minimum: 0
      maximum: 64

    TemplateSpec:
      description: >-
        Exactly one of `from_template`, `from_image` and `from_archive` is set. `egress_policies`,
        `egress` and `secrets` are the build's; sandboxes do not inherit them. The size is that of the build
        and the default of sandboxes; it defaults to the parent's.
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        from_template:
          description: The name or ID of a template.
          type: string
        from_image:
          description: An OCI reference.
          type: string
        from_archive:
          description: A label for the upload that `archive_sha256` names.
          type: string
        archive_sha256: {$ref: "#/components/schemas/SHA256"}
        steps: {$ref: "#/components/schemas/Steps"}
        egress_policies: {$ref: "#/components/schemas/PolicyRefs"}
        persistent_paths: {$ref: "#/components/schemas/PersistentPaths"}
        vcpu: {$ref: "#/components/schemas/VCPU"}
        memory_mib: {$ref: "#/components/schemas/MemoryMiB"}
        disk_mib: {$ref: "#/components/schemas/DiskMiB"}
        registry_auth: {$ref: "#/components/schemas/RegistryAuth"}
        egress: {$ref: "#/components/schemas/EgressRules"}
        secrets: {$ref: "#/components/schemas/SecretRefs"}
        start_cmd: {$ref: "#/components/schemas/StartCmd"}
        ready_cmd: {$ref: "#/components/schemas/ReadyCmd"}
        ready_timeout_seconds: {$ref: "#/components/schemas/ReadyTimeoutSeconds"}
        agent_cmd: {$ref: "#/components/schemas/AgentCmd"}
        triggers: {$ref: "#/components/schemas/Triggers"}
        warm_pool: {$ref: "#/components/schemas/WarmPool"}

    Template:
      description: >-
        A template's spec and status. Once a build has succeeded, the state is `ready` and the spec
        is that of `version`: an update takes effect, the name and `warm_pool` aside, only when its
        build succeeds.
      type: object
      additionalProperties: false
      required: [defaults, storage, id, name, state, version, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        name: {$ref: "#/components/schemas/Name"}
        from_template: {type: string}
        from_image: {type: string}
        from_archive: {type: string}
        archive_sha256: {$ref: "#/components/schemas/SHA256"}
        steps: {$ref: "#/components/schemas/Steps"}
        egress_policies: {$ref: "#/components/schemas/PolicyRefs"}
        persistent_paths: {$ref: "#/components/schemas/PersistentPaths"}
        vcpu: {$ref: "#/components/schemas/VCPU"}
        memory_mib: {$ref: "#/components/schemas/MemoryMiB"}
        disk_mib: {$ref: "#/components/schemas/DiskMiB"}
        automatic:
          description: Made for sandboxes with `from_image`, and removed once unused.
          type: boolean
        builtin:
          description: A built-in template belongs to no team and cannot be changed.
          type: boolean
        state: {$ref: "#/components/schemas/BuildState"}
        version:
          description: The newest good build, which new sandboxes get; zero if none.
          type: integer
          minimum: 0
        latest_build: {$ref: "#/components/schemas/Build"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        registry_auth: {$ref: "#/components/schemas/RegistryAuth"}
        egress: {$ref: "#/components/schemas/EgressRules"}
        secrets: {$ref: "#/components/schemas/SecretRefs"}
        start_cmd: {$ref: "#/components/schemas/StartCmd"}
        ready_cmd: {$ref: "#/components/schemas/ReadyCmd"}
        ready_timeout_seconds: {$ref: "#/components/schemas/ReadyTimeoutSeconds"}
        agent_cmd: {$ref: "#/components/schemas/AgentCmd"}
        triggers: {$ref: "#/components/schemas/Triggers"}
        warm_pool: {$ref: "#/components/schemas/WarmPool"}
        warm_ready:
          description: How much of its warm pool is ready, on the host that answered.
          type: integer
        versions:
          description: Those that a sandbox can still be given, oldest first.
          type: array
          items: {type: integer}
        description:
          description: A built-in template's.
          type: string
        defaults: {$ref: "#/components/schemas/TemplateDefaults"}
        storage: {$ref: "#/components/schemas/Storage"}
        registry_auth_revision:
          description: Rises each time the stored password changes.
          type: integer

    TemplatePage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Template"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    Build:
      description: One attempt to make a version of a template.
      type: object
      additionalProperties: false
      required: [version, state, started_at]
      properties:
        version: {type: integer, minimum: 1}
        state: {$ref: "#/components/schemas/BuildState"}
        status_message:
          description: Progress, or the cause of a failure with the end of the failed step's output.
          type: string
        started_at: {type: string, format: date-time}
        finished_at: {type: string, format: date-time}
        cached_steps:
          description: How many leading steps were reused.
          type: integer

    Archive:
      type: object
      additionalProperties: false
      required: [sha256, size]
      properties:
        sha256: {$ref: "#/components/schemas/SHA256"}
        size: {type: integer, format: int64}

    SecretHosts:
      description: >-
        The only places that the value is sent: names or `*.domain`, each on any port unless it
        gives one.
      type: array
      maxItems: 16
      items: {type: string}

    SecretValue:
      description: The credential. It is never returned.
      type: string
      format: password
      minLength: 1
      maxLength: 8192

    SecretPresetName:
      description: >-
        Gives the hosts and forms of a well-known service. `hosts`, if set, replace its own, as for
        a company's own GitHub, GitLab or S3 server.
      type: string

    SecretAuthType:
      description: |
        Where in a request the value goes.

        - `bearer`: `Authorization: Bearer VALUE`.
        - `api-key`: `HEADER: PREFIXVALUE`. It needs `header` and takes `prefix`.
        - `basic`: the password of `Authorization: Basic`. Without `username`, the caller's is kept.
        - `custom`: `headers`, each with `{{ value }}` in it.
        - `aws-sigv4`: the request is signed again. The value is
          `ACCESS_KEY_ID:SECRET_ACCESS_KEY[:SESSION_TOKEN]`.
      type: string
      enum: [bearer, api-key, basic, custom, aws-sigv4]

    SecretAuth:
      description: The form on the hosts that `per_host` does not name.
      type: object
      additionalProperties: false
      required: [type]
      properties:
        type: {$ref: "#/components/schemas/SecretAuthType"}
        header: {type: string}
        prefix: {type: string}
        username: {type: string}
        headers: {type: object, additionalProperties: {type: string}}

    SecretAuthUpdate:
      description: A SecretAuth, or with an empty `type` none.
      type: object
      additionalProperties: false
      required: [type]
      properties:
        type: {type: string, enum: ["", bearer, api-key, basic, custom, aws-sigv4]}
        header: {type: string}
        prefix: {type: string}
        username: {type: string}
        headers: {type: object, additionalProperties: {type: string}}

    SecretPerHost:
      type: array
      items: {$ref: "#/components/schemas/SecretHostAuth"}

    SecretHostAuth:
      description: A secret's form on some of its hosts.
      type: object
      additionalProperties: false
      required: [hosts, type]
      properties:
        hosts: {type: array, items: {type: string}}
        type: {$ref: "#/components/schemas/SecretAuthType"}
        header: {type: string}
        prefix: {type: string}
        username: {type: string}
        headers: {type: object, additionalProperties: {type: string}}

    SecretScope:
      description: >-
        Narrows the requests that may use a secret. Every part that is set must match.
        `repositories` and `access` belong to the `github` preset, and hold for its API and for git.
        `regions` and `services` belong to `aws-sigv4`.
      type: object
      additionalProperties: false
      properties:
        methods: {type: array, items: {type: string}}
        path_prefixes: {type: array, items: {type: string}}
        repositories:
          description: Each is `OWNER/NAME` or `OWNER/*`.
          type: array
          items: {type: string}
        access: {type: string, enum: [read, write]}
        regions: {type: array, items: {type: string}}
        services: {type: array, items: {type: string}}

    SecretSource:
      description: Where the value comes from. With `static`, the default, it is given and stored.
      type: object
      additionalProperties: false
      required: [type]
      properties:
        type: {type: string, enum: [static]}

    SecretSourceUpdate:
      description: A SecretSource, or with an empty `type` the default.
      type: object
      additionalProperties: false
      required: [type]
      properties:
        type: {type: string, enum: ["", static]}

    SecretCreate:
      description: >-
        It has a `preset`, or else `hosts` with `auth`, `per_host` or both. A `static` source needs
        `value`.
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        preset: {$ref: "#/components/schemas/SecretPresetName"}
        hosts: {$ref: "#/components/schemas/SecretHosts"}
        auth: {$ref: "#/components/schemas/SecretAuth"}
        per_host: {$ref: "#/components/schemas/SecretPerHost"}
        scope: {$ref: "#/components/schemas/SecretScope"}
        source: {$ref: "#/components/schemas/SecretSource"}
        value: {$ref: "#/components/schemas/SecretValue"}

    SecretUpdate:
      description: An empty string, list or object unsets its field.
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/NewOwner"}
        preset: {$ref: "#/components/schemas/SecretPresetName"}
        hosts: {$ref: "#/components/schemas/SecretHosts"}
        auth: {$ref: "#/components/schemas/SecretAuthUpdate"}
        per_host: {$ref: "#/components/schemas/SecretPerHost"}
        scope: {$ref: "#/components/schemas/SecretScope"}
        source: {$ref: "#/components/schemas/SecretSourceUpdate"}
        value: {$ref: "#/components/schemas/SecretValue"}

    Secret:
      type: object
      additionalProperties: false
      required: [id, name, owner_id, owner_name, revision, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        name: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        owner_id: {$ref: "#/components/schemas/ID"}
        owner_name: {$ref: "#/components/schemas/OwnerName"}
        preset: {$ref: "#/components/schemas/SecretPresetName"}
        hosts: {$ref: "#/components/schemas/SecretHosts"}
        auth: {$ref: "#/components/schemas/SecretAuth"}
        per_host: {$ref: "#/components/schemas/SecretPerHost"}
        scope: {$ref: "#/components/schemas/SecretScope"}
        source: {$ref: "#/components/schemas/SecretSource"}
        sandbox_id:
          description: The sandbox that an inline secret goes with.
          type: string
        revision:
          description: Starts at 1 and rises each time the value changes.
          type: integer
          minimum: 1
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    SecretPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Secret"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    SecretPreset:
      description: A well-known service.
      type: object
      additionalProperties: false
      required: [name, title, hosts, forms, variable]
      properties:
        name: {type: string}
        title: {type: string}
        hosts: {type: array, items: {type: string}}
        forms:
          description: The headers in which a sandbox can send the stand-in, for people to read.
          type: array
          items: {type: string}
        variable:
          description: The environment variable that the service's own tools read.
          type: string
        stand_in_prefix:
          description: Makes stand-ins look like the service's keys, for tools that check.
          type: string

    SecretPresetPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/SecretPreset"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    SecretAttachment:
      type: object
      additionalProperties: false
      required: [secret]
      properties:
        secret:
          description: The name or ID of a secret.
          type: string

    EgressRules:
      description: Allows what any rule of `allow` matches, unless any of `deny` does.
      type: object
      additionalProperties: false
      properties:
        allow: {$ref: "#/components/schemas/EgressRuleList"}
        deny: {$ref: "#/components/schemas/EgressRuleList"}

    EgressRuleList:
      type: array
      maxItems: 512
      items: {$ref: "#/components/schemas/EgressRule"}

    EgressRule:
      description: >-
        Matches connections, or with `methods` or `path_prefixes` only some HTTP requests. Exactly
        one of `host`, `cidr` and `url` is set.
      type: object
      additionalProperties: false
      properties:
        host:
          description: >-
            A name, `*.domain` for every name below a domain, or `*` for every name. Whatever `cidr`
            and `url` take is understood here too.
          type: string
        cidr:
          description: >-
            A network or one address. It allows connections that a sandbox makes by address, and
            denies also the names that resolve into it.
          type: string
        url:
          description: Gives a host, a port and a path prefix at once.
          type: string
        ports:
          description: Defaults to 80 and 443 in a rule that allows, and to all in one that denies.
          type: array
          items: {type: integer, minimum: 1, maximum: 65535}
        any_port: {type: boolean}
        methods: {type: array, items: {type: string}}
        path_prefixes:
          description: They match whole segments, so `/a` covers `/a/b` but not `/ab`.
          type: array
          items: {type: string}

    EgressPolicySpec:
      description: Its `deny` wins over what any of a sandbox's rules allow.
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        allow: {$ref: "#/components/schemas/EgressRuleList"}
        deny: {$ref: "#/components/schemas/EgressRuleList"}

    EgressPolicyUpdate:
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        allow: {$ref: "#/components/schemas/EgressRuleList"}
        deny: {$ref: "#/components/schemas/EgressRuleList"}

    EgressPolicy:
      type: object
      additionalProperties: false
      required: [id, name, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        name: {$ref: "#/components/schemas/Name"}
        allow: {$ref: "#/components/schemas/EgressRuleList"}
        deny: {$ref: "#/components/schemas/EgressRuleList"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    EgressPolicyPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/EgressPolicy"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    EgressCeiling:
      description: >-
        The most that any sandbox or build may reach. It allows nothing by itself. With no rules
        there is no ceiling; otherwise `allow` is not empty.
      type: object
      additionalProperties: false
      properties:
        allow: {$ref: "#/components/schemas/EgressRuleList"}
        deny: {$ref: "#/components/schemas/EgressRuleList"}
        pinned:
          description: True if it comes from a file on the host, and so cannot be changed here.
          type: boolean

    EgressCheck:
      description: Names a `sandbox`, or else gives the `egress_policies` and `egress` that one would have.
      type: object
      additionalProperties: false
      required: [target]
      properties:
        sandbox:
          description: The name or ID of a sandbox.
          type: string
        egress_policies: {$ref: "#/components/schemas/PolicyRefs"}
        egress: {$ref: "#/components/schemas/EgressRules"}
        target:
          description: >-
            A URL, or `HOST:PORT` for a protocol other than HTTP. A host with neither scheme nor
            port means HTTPS.
          type: string
        method:
          description: Defaults to GET.
          type: string

    EgressVerdict:
      description: >-
        `host`, `port`, `method` and `path` are the target as it was judged. `rule` is the one that
        allowed or denied it, in normal form, and `suggestion` is one that would allow it.
      type: object
      additionalProperties: false
      required: [verdict, host, port]
      properties:
        verdict: {$ref: "#/components/schemas/Verdict"}
        cause: {$ref: "#/components/schemas/Cause"}
        reason:
          description: Explains a verdict other than `allowed`.
          type: string
        rule: {$ref: "#/components/schemas/EgressRule"}
        rule_from: {$ref: "#/components/schemas/RuleFrom"}
        policy_id:
          description: Set for a rule of a named policy.
          type: string
        suggestion: {$ref: "#/components/schemas/EgressRule"}
        policy_name: {type: string}
        host: {type: string}
        port: {type: integer}
        method: {type: string}
        path: {type: string}
        inspected:
          description: True if the broker would read the requests, ending TLS to do so.
          type: boolean
        address_checked:
          description: False if the name has yet to be resolved, so that its address can still be refused.
          type: boolean
        secrets:
          description: The sandbox's secrets for the host.
          type: array
          items: {$ref: "#/components/schemas/SecretVerdict"}

    SecretVerdict:
      description: Whether a request could use a secret.
      type: object
      additionalProperties: false
      required: [variable, secret_id, secret_name, usable]
      properties:
        variable: {type: string}
        secret_id: {type: string}
        secret_name: {type: string}
        usable: {type: boolean}
        reason:
          description: Why it could not.
          type: string

    EgressSuggestions:
      description: Drawn from the refusals in a sandbox's network log.
      type: object
      additionalProperties: false
      properties:
        allow:
          description: Would allow what was refused for want of a rule, and still would be.
          type: array
          items: {$ref: "#/components/schemas/EgressRule"}
        other:
          description: The reasons of refusals that no added rule would lift, each once.
          type: array
          items: {type: string}

    Owner:
      description: >-
        The name or ID of a principal, by default the caller's. Only an operator or a team admin can
        name another.
      type: string

    NewOwner:
      description: >-
        Hands it to the principal with this name or ID, which takes an operator or a team admin. An
        empty one leaves it with the principal that has it.
      type: string

    OwnerName:
      description: >-
        That of the principal. An operator who acted in the team from outside it is `default/NAME`.
      type: string

    Quota:
      description: >-
        Bounds what a team has. As a limit, each part is off at zero. Lowering one ends nothing: it
        refuses what would add to the excess, with 429 `quota_exceeded`.
      type: object
      additionalProperties: false
      properties:
        sandboxes:
          description: In every state.
          type: integer
          minimum: 0
        disk_mib:
          description: Of sandboxes in every state.
          type: integer
          minimum: 0
        running_sandboxes:
          description: Those that run or are about to.
          type: integer
          minimum: 0
        vcpu:
          description: Of those that run or are about to.
          type: integer
          minimum: 0
        memory_mib:
          description: Of those that run or are about to.
          type: integer
          minimum: 0
        snapshots:
          description: Counts checkpoints too.
          type: integer
          minimum: 0
        templates:
          description: Counts automatic ones too.
          type: integer
          minimum: 0

    TeamSpec:
      description: A team's name is unique in the installation.
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        quota: {$ref: "#/components/schemas/Quota"}

    TeamUpdate:
      description: A `quota` replaces the old one whole.
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        quota: {$ref: "#/components/schemas/Quota"}

    Team:
      description: >-
        Owns every other object but the hosts and the egress ceiling. `used` is how much of each
        part of its quota it has now.
      type: object
      additionalProperties: false
      required: [id, name, used, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        name: {$ref: "#/components/schemas/Name"}
        quota: {$ref: "#/components/schemas/Quota"}
        used: {$ref: "#/components/schemas/Quota"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    TeamPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Team"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    PrincipalName:
      description: Unique in the team, and may be an e-mail address. It never changes.
      type: string
      maxLength: 128
      pattern: "^[A-Za-z0-9][A-Za-z0-9._@+-]*$"

    PrincipalKind:
      description: A label, which grants nothing. Defaults to `person`.
      type: string
      enum: [person, service]

    Disabled:
      description: >-
        Ends its tokens, sessions and open calls, and the previews that it made. Until it is enabled
        again its keys and OIDC trusts are refused, and so are the previews of its sandboxes.
      type: boolean

    PrincipalSpec:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {$ref: "#/components/schemas/PrincipalName"}
        kind: {$ref: "#/components/schemas/PrincipalKind"}
        disabled: {$ref: "#/components/schemas/Disabled"}

    PrincipalUpdate:
      type: object
      additionalProperties: false
      properties:
        kind: {$ref: "#/components/schemas/PrincipalKind"}
        disabled: {$ref: "#/components/schemas/Disabled"}

    Principal:
      description: >-
        A person or a service. It holds keys, owns objects and is named in the audit trail.
      type: object
      additionalProperties: false
      required: [id, team_id, name, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        team_id: {$ref: "#/components/schemas/ID"}
        name: {$ref: "#/components/schemas/PrincipalName"}
        kind: {$ref: "#/components/schemas/PrincipalKind"}
        disabled: {$ref: "#/components/schemas/Disabled"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    PrincipalPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Principal"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    PrincipalRef:
      description: The name or ID of a principal.
      type: string

    Role:
      description: What a key can do. Only principals of the team `default` can be an `operator`.
      type: string
      enum: [operator, team_admin, sandbox_user, read_only]

    KeyExpiry:
      description: An RFC 3339 time, or empty for never. It may have passed.
      type: string

    APIKeySpec:
      description: >-
        A name is made up when it is left out. `sha256` is that of a key that was made elsewhere;
        without it the appliance makes the key.
      type: object
      additionalProperties: false
      required: [principal, role]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        principal: {$ref: "#/components/schemas/PrincipalRef"}
        role: {$ref: "#/components/schemas/Role"}
        expires_at: {$ref: "#/components/schemas/KeyExpiry"}
        sha256: {$ref: "#/components/schemas/SHA256"}

    APIKeyUpdate:
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        role: {$ref: "#/components/schemas/Role"}
        expires_at: {$ref: "#/components/schemas/KeyExpiry"}

    APIKey:
      type: object
      additionalProperties: false
      required: [id, team_id, name, principal, principal_id, principal_name, role, sha256, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        team_id: {$ref: "#/components/schemas/ID"}
        name: {$ref: "#/components/schemas/Name"}
        principal: {$ref: "#/components/schemas/PrincipalRef"}
        principal_id: {$ref: "#/components/schemas/ID"}
        principal_name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        expires_at: {$ref: "#/components/schemas/KeyExpiry"}
        expired: {type: boolean}
        sha256: {$ref: "#/components/schemas/SHA256"}
        key:
          description: Shown only by the create that made it.
          type: string
          format: password
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    APIKeyPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/APIKey"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    SessionSeconds:
      description: How long a session lasts. 3600 at 0.
      type: integer
      minimum: 0
      maximum: 43200

    SessionRequest:
      type: object
      additionalProperties: false
      properties:
        expires_in_seconds: {$ref: "#/components/schemas/SessionSeconds"}

    Session:
      description: >-
        Stands in for an API key or an OIDC trust for a short time, has its principal and role, and
        ends with it.
      type: object
      additionalProperties: false
      required: [id, token, expires_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        token:
          description: Sent as a bearer, like a key.
          type: string
          format: password
        expires_at: {type: string, format: date-time}

    OIDCSignIn:
      type: object
      additionalProperties: false
      required: [trust, token]
      properties:
        trust:
          description: The ID of an OIDC trust, or `TEAM/NAME`.
          type: string
        token:
          description: The OIDC token.
          type: string
          format: password

    Issuer:
      description: An https URL, which must equal a token's `iss`.
      type: string

    Audience:
      description: Must be among a token's `aud`.
      type: string

    Subject:
      description: Must match a token's `sub`. A `*` stands for any text.
      type: string

    Claims:
      description: Each must match the claim of its name, as `subject` does.
      type: object
      additionalProperties: {type: string}

    JWKS:
      description: >-
        The issuer's public keys, as JSON, for an appliance that cannot reach it. Without it they
        are found by OIDC discovery.
      type: string

    OIDCTrustSpec:
      type: object
      additionalProperties: false
      required: [name, principal, role, issuer, audience, subject]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        principal: {$ref: "#/components/schemas/PrincipalRef"}
        role: {$ref: "#/components/schemas/Role"}
        issuer: {$ref: "#/components/schemas/Issuer"}
        audience: {$ref: "#/components/schemas/Audience"}
        subject: {$ref: "#/components/schemas/Subject"}
        claims: {$ref: "#/components/schemas/Claims"}
        jwks: {$ref: "#/components/schemas/JWKS"}
        session_seconds: {$ref: "#/components/schemas/SessionSeconds"}

    OIDCTrustUpdate:
      type: object
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/Name"}
        role: {$ref: "#/components/schemas/Role"}
        issuer: {$ref: "#/components/schemas/Issuer"}
        audience: {$ref: "#/components/schemas/Audience"}
        subject: {$ref: "#/components/schemas/Subject"}
        claims: {$ref: "#/components/schemas/Claims"}
        jwks: {$ref: "#/components/schemas/JWKS"}
        session_seconds: {$ref: "#/components/schemas/SessionSeconds"}

    OIDCTrust:
      description: Says which OIDC tokens can sign in as a principal.
      type: object
      additionalProperties: false
      required: [id, team_id, name, principal, principal_id, principal_name, role, issuer, audience, subject, created_at, updated_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        team_id: {$ref: "#/components/schemas/ID"}
        name: {$ref: "#/components/schemas/Name"}
        principal: {$ref: "#/components/schemas/PrincipalRef"}
        principal_id: {$ref: "#/components/schemas/ID"}
        principal_name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        issuer: {$ref: "#/components/schemas/Issuer"}
        audience: {$ref: "#/components/schemas/Audience"}
        subject: {$ref: "#/components/schemas/Subject"}
        claims: {$ref: "#/components/schemas/Claims"}
        jwks: {$ref: "#/components/schemas/JWKS"}
        session_seconds: {$ref: "#/components/schemas/SessionSeconds"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    OIDCTrustPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/OIDCTrust"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    GrantSpec:
      description: Exactly one of `sandbox`, `snapshot` and `secret` is set, to a name or an ID.
      type: object
      additionalProperties: false
      required: [principal]
      properties:
        principal: {$ref: "#/components/schemas/PrincipalRef"}
        sandbox: {type: string}
        snapshot: {type: string}
        secret: {type: string}

    Grant:
      description: >-
        Lets a principal use one object that is not its own. It never changes, and ends with its
        object or its principal.
      type: object
      additionalProperties: false
      required: [id, team_id, principal, principal_id, principal_name, object_id, object_name, created_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        team_id: {$ref: "#/components/schemas/ID"}
        principal: {$ref: "#/components/schemas/PrincipalRef"}
        principal_id: {$ref: "#/components/schemas/ID"}
        principal_name: {type: string}
        sandbox: {type: string}
        snapshot: {type: string}
        secret: {type: string}
        object_id: {$ref: "#/components/schemas/ID"}
        object_name: {type: string}
        created_at: {type: string, format: date-time}

    GrantPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Grant"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    Day:
      description: A day in UTC.
      type: string
      pattern: "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
      example: "2030-01-31"

    UsageReport:
      description: What sandboxes used over some days, whether or not they still exist.
      type: object
      additionalProperties: false
      required: [since, until, teams]
      properties:
        since: {$ref: "#/components/schemas/Day"}
        until: {$ref: "#/components/schemas/Day"}
        teams:
          description: In order of name.
          type: array
          items: {$ref: "#/components/schemas/TeamUsage"}

    TeamUsage:
      type: object
      additionalProperties: false
      required: [team_id, team_name, run_seconds, vcpu_seconds, gib_seconds, cost, owners]
      properties:
        team_id: {$ref: "#/components/schemas/ID"}
        team_name: {type: string}
        deleted:
          description: True if the team is no more.
          type: boolean
        run_seconds: {type: number, format: double}
        vcpu_seconds: {type: number, format: double}
        gib_seconds: {type: number, format: double}
        cost:
          description: At the operator's rates of the time, in the operator's currency.
          type: number
          format: double
        owners:
          description: Each owner's share, in order of name.
          type: array
          items: {$ref: "#/components/schemas/OwnerUsage"}

    OwnerUsage:
      description: What sandboxes used while one principal owned them.
      type: object
      additionalProperties: false
      required: [owner_id, owner_name, run_seconds, vcpu_seconds, gib_seconds, cost]
      properties:
        owner_id: {$ref: "#/components/schemas/ID"}
        owner_name: {$ref: "#/components/schemas/OwnerName"}
        run_seconds: {type: number, format: double}
        vcpu_seconds: {type: number, format: double}
        gib_seconds: {type: number, format: double}
        cost:
          description: At the operator's rates of the time, in the operator's currency.
          type: number
          format: double
