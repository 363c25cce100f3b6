openapi: 3.1.0
info:
  title: Muster
  version: "1"
  description: The API of musterd. docs/reference/api.md explains tokens, paging and errors.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:7440
security:
  - token: []

# x-role is the least role that may call an operation.
paths:
  /healthz:
    get:
      summary: Whether the process answers
      x-role: anyone
      security: []
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      summary: Whether it serves requests; 503 while starting or stopping
      x-role: anyone
      security: []
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/status:
    get:
      summary: The fleet in counts
      x-role: reader
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/alarms:
    get:
      summary: List the active alarms, by id and entity
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/subcloud"
        - $ref: "#/components/parameters/severity"
        - $ref: "#/components/parameters/alarm_id"
        - $ref: "#/components/parameters/alarm_name"
        - $ref: "#/components/parameters/include_suppressed"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Alarm"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/certificates:
    get:
      summary: List the audits whose last known verdict has an expiry date, soonest first
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/expiry"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Certificate"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/service-ca:
    get:
      summary: Show the CA that signs services' certificates
      x-role: reader
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                type: object
                properties: {certificate: {type: string, description: PEM}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/suppressions:
    get:
      summary: List the suppressions
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Suppression"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/suppressions/{alarm}:
    parameters:
      - {name: alarm, in: path, required: true, schema: {type: string}, description: An id or a name}
    put:
      summary: Suppress an alarm, everywhere or for one entity
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/entity"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Suppression"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Undo that suppression
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/entity"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Suppression"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/events:
    get:
      summary: List events; what users did is kept for 400 days, the rest for up to 30
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/subcloud"
        - $ref: "#/components/parameters/event_type"
        - $ref: "#/components/parameters/entity"
        - $ref: "#/components/parameters/event_user"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Event"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/events/stream:
    get:
      summary: Follow events, from now or after the header Last-Event-ID or else `after`
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/subcloud"
        - $ref: "#/components/parameters/event_type"
        - $ref: "#/components/parameters/entity"
        - $ref: "#/components/parameters/event_user"
      responses:
        "200":
          description: Server-sent events, each with an Event as its data and its seq as its id
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      summary: Metrics for Prometheus
      x-role: reader
      responses:
        "200":
          description: OK
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/map:
    get:
      summary: The state of every subcloud, by group, for up to 100,000
      x-role: reader
      responses:
        "200":
          description: "`states` has a digit for each of a group's subclouds: its state's place in `legend`"
          content:
            application/json:
              schema:
                properties:
                  total: {type: integer}
                  shown: {type: integer}
                  legend: {type: array, items: {type: string}}
                  groups: {type: array, items: {properties: {name: {type: string}, subclouds: {type: array, items: {type: string}}, states: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/causes:
    get:
      summary: The 20 commonest reasons for which online subclouds are out of sync or cannot be audited
      x-role: reader
      responses:
        "200":
          description: One page, the commonest first. A subcloud counts once for each check
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {properties: {check: {type: string}, status: {type: string}, reason: {type: string}, subclouds: {type: integer}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/sign-in-codes:
    post:
      summary: Make a code that can be exchanged once, within 5 minutes, for this request's token
      x-role: reader
      responses:
        "201":
          description: "`url` is the API's own port"
          content: {application/json: {schema: {properties: {code: {type: string}, url: {type: string}, expires_at: {type: string}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/sign-in:
    post:
      summary: Exchange a sign-in code for its token
      x-role: anyone
      security: []
      requestBody: {content: {application/json: {schema: {required: [code], properties: {code: {type: string}}}}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {properties: {token: {type: string}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/whoami:
    get:
      summary: The token's user
      x-role: reader
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/subclouds:
    get:
      summary: List subclouds
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/subcloud_availability"
        - $ref: "#/components/parameters/management"
        - $ref: "#/components/parameters/sync"
        - $ref: "#/components/parameters/check"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/subcloud_state"
        - $ref: "#/components/parameters/sort"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Subcloud"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Add a subcloud
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewSubcloud"}}}
      responses:
        "201":
          description: Created
          content: {application/json: {schema: {$ref: "#/components/schemas/Subcloud"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/subclouds/{subcloud}:
    parameters:
      - {name: subcloud, in: path, required: true, schema: {type: string}}
    get:
      summary: Show a subcloud
      x-role: reader
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Subcloud"}}}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      summary: Change a subcloud (merge patch; null removes a key or a label)
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/SubcloudSpec"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Subcloud"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Delete a subcloud and its hosts
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Deleted"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/subclouds/{subcloud}/why:
    parameters:
      - {name: subcloud, in: path, required: true, schema: {type: string}}
    get:
      summary: Explain a subcloud's state, or one host's
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/host"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Why"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/subclouds/{subcloud}/hosts:
    parameters:
      - {name: subcloud, in: path, required: true, schema: {type: string}}
    post:
      summary: Declare hosts ahead of their agents; creates the subcloud if need be
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/dry_run"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewHosts"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/subclouds/{subcloud}/hosts/{host}:
    parameters:
      - {name: subcloud, in: path, required: true, schema: {type: string}}
      - {name: host, in: path, required: true, schema: {type: string}}
    get:
      summary: Show a host
      x-role: reader
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Host"}}}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      summary: Change a host (merge patch)
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/HostPatch"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Host"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Delete a host and lock its agent out
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Deleted"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/subclouds/{subcloud}/hosts/{host}/diff:
    parameters:
      - {name: subcloud, in: path, required: true, schema: {type: string}}
      - {name: host, in: path, required: true, schema: {type: string}}
    post:
      summary: Fetch a host's files and compare them with the desired ones; it changes nothing
      description: >-
        409 if no agent is connected, or if it is read-only or too old. 503 if it does not answer
        in time, or if too many such requests are under way.
      x-role: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                checks:
                  type: array
                  items: {type: string}
                  description: By default, the file and directory checks that are not in sync
                timeout: {type: string, default: 30s, description: At most 4m}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/HostDiff"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/hosts:
    get:
      summary: List hosts
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/subcloud"
        - $ref: "#/components/parameters/host_availability"
        - $ref: "#/components/parameters/admin"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Host"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/groups:
    get:
      summary: List groups
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/select"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Group"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/checks:
    get:
      summary: List checks
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/select"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Check"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/checks/{check}:
    parameters:
      - {name: check, in: path, required: true, schema: {type: string}}
    get:
      summary: Show a check
      x-role: reader
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Check"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/apply:
    post:
      summary: Apply a fleet file, all or nothing
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/message"
        - $ref: "#/components/parameters/prune"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/FleetFile"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/history:
    get:
      summary: List the changes that users made in the last 400 days, the oldest first
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/event_user"
      responses:
        "200":
          description: One page. Its `total` is as it was counted for the first
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/HistoryEntry"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/history/{revision}:
    parameters:
      - {name: revision, in: path, required: true, schema: {type: integer}}
    get:
      summary: One change, with the values before and after it and diffs of content
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/HistoryEntry"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/revert:
    post:
      summary: Make what is declared as it was just after a revision; 409 if history cannot tell
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/message"
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [revision], properties: {revision: {type: integer}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/missing-files:
    post:
      summary: Which of these files are not stored. Those that are stay for at least a day
      x-role: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [sha256]
              properties: {sha256: {type: array, items: {type: string}}}
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema: {type: object, properties: {missing: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/files/{sha256}:
    parameters:
      - {name: sha256, in: path, required: true, schema: {type: string}}
    put:
      summary: Store a file for a check's sources to name; 400 if its hash is another
      x-role: admin
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: Stored and synced
          content:
            application/json:
              schema: {type: object, properties: {sha256: {type: string}, size: {type: integer}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/policies:
    get:
      summary: List policies
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Policy"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/export:
    get:
      summary: One section of the fleet file, as apply takes it
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/section"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Exported"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/audits:
    post:
      summary: Audit now
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/AuditRequest"}}}
      responses:
        "202":
          description: Accepted
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditTicket"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/audits/{ticket}:
    parameters:
      - {name: ticket, in: path, required: true, schema: {type: string}}
    get:
      summary: Progress of requested audits; 409 if the controller has restarted since
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/checks"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditProgress"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/patches:
    get:
      summary: List patches
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/repostate"
        - $ref: "#/components/parameters/release"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Patch"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Upload a .patch file; 409 before the body is read if no key is trusted
      x-role: admin
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/PatchReport"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/patches/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      summary: Show a patch
      x-role: reader
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Patch"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/patches/-/hosts:
    get:
      summary: List the hosts and polled subclouds that patches bear on
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/patch_status"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/PatchHost"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/patches/apply:
    post:
      summary: Apply patches, all or none
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/PatchesToApply"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/PatchReport"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/patches/remove:
    post:
      summary: Remove patches, all or none
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/PatchesToRemove"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/PatchReport"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/patches/commit:
    post:
      summary: Commit patches and those that they require, all or none
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/dry_run"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/PatchesOrAll"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/PatchReport"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/patches/delete:
    post:
      summary: Delete patches and their files, all or none
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/PatchIds"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/PatchReport"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/rollouts:
    get:
      summary: List rollouts, oldest first
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/rollout_state"
        - $ref: "#/components/parameters/all_rollouts"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Start a rollout, or in a dry run give its plan
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/dry_run"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewRollout"}}}
      responses:
        "200":
          description: OK
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Rollout"
                  - $ref: "#/components/schemas/RolloutPlan"
                  - $ref: "#/components/schemas/NothingToDo"
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/rollouts/abort:
    post:
      summary: End every rollout that is running or paused
      x-role: admin
      responses:
        "200":
          description: The ids of those that were aborted, and of idle ones that go on enforcing
          content:
            application/json:
              schema:
                properties:
                  aborted: {type: array, items: {type: string}}
                  still_enforcing: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/rollouts/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      summary: Show a rollout
      x-role: reader
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/rollouts/{id}/steps:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      summary: List a rollout's steps, one for each host
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/select"
        - $ref: "#/components/parameters/step_state"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/rollouts/{id}/pause:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      summary: Start no more fixes
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/rollouts/{id}/resume:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      summary: Go on, accepting the failures so far and any changed check
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/rollouts/{id}/abort:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      summary: End a rollout; a fix that is running finishes
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/rollouts/{id}/retry:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      summary: Try the failed and undone steps again, and go on
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/rollouts/{id}/undo:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      summary: Start a rollout that puts back what this one has changed, or in a dry run give its plan
      description: >-
        This one is aborted if it is unfinished, or with `select` paused.
        The answer is 409 if no host can be undone.
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/dry_run"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              properties:
                select: {type: string}
                now: {type: boolean, description: Do not wait for maintenance windows}
      responses:
        "200":
          description: The new rollout, or its plan
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Rollout"
                  - $ref: "#/components/schemas/RolloutPlan"
                properties:
                  lacking:
                    description: The changed hosts that cannot be undone
                    type: array
                    maxItems: 1000
                    items: {properties: {target: {type: string}, why: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/users:
    get:
      summary: List users
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/User"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Create a user
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewUser"}}}
      responses:
        "201":
          description: Created
          content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/users/{user}:
    parameters:
      - {name: user, in: path, required: true, schema: {type: string}}
    delete:
      summary: Delete a user
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Deleted"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/secrets:
    get:
      summary: List secrets, without their values
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Secret"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/secrets/{secret}:
    parameters:
      - {name: secret, in: path, required: true, schema: {type: string}}
    put:
      summary: Set a secret
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/SecretValue"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Secret"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Delete a secret
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Deleted"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/ca:
    get:
      summary: The root CA, and how far its rotation has come
      x-role: reader
      responses:
        "200":
          description: Its state
          content: {application/json: {schema: {$ref: "#/components/schemas/Ca"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/ca/rotate:
    post:
      summary: Start to replace the root CA
      description: A rotation that is under way gives 409, unless this one is for a compromised root.
      x-role: admin
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {compromised: {type: boolean, default: false}}}
      responses:
        "202":
          description: Started; the phases advance by themselves
          content: {application/json: {schema: {$ref: "#/components/schemas/Ca"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/backup:
    post:
      summary: Take a backup
      description: >-
        It is as secret as the CA's key, and whole only if it ends with the member SHA256SUMS.
        While another is under way the answer is 409.
      x-role: admin
      responses:
        "200":
          description: The archive, as a stream
          content: {application/x-tar: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/join-tokens:
    get:
      summary: List join tokens
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/JoinToken"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Create a join token
      x-role: admin
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewJoinToken"}}}
      responses:
        "201":
          description: Created
          content: {application/json: {schema: {$ref: "#/components/schemas/JoinToken"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/join-tokens/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    delete:
      summary: Revoke a join token
      x-role: admin
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Deleted"}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, default: 100},
            description: More than 1000 counts as 1000. A page of large items ends sooner.}
    cursor: {name: cursor, in: query, schema: &text {type: string},
             description: The `next` of the page before}
    select: {name: select, in: query, schema: *text, description: A selector}
    q: {name: q, in: query, schema: *text, description: "Part of the name, in either case"}
    group: {name: group, in: query, schema: *text}
    subcloud: {name: subcloud, in: query, schema: *text}
    host: {name: host, in: query, schema: *text}
    subcloud_availability:
      {name: availability, in: query, schema: &reachable {enum: [online, offline]}}
    host_availability:
      name: availability
      in: query
      schema: &availability {enum: [available, degraded, failed, offline]}
    management:
      {name: management, in: query, schema: &management {enum: [managed, observed, unmanaged]}}
    admin: {name: admin, in: query, schema: &admin {enum: [unlocked, locked]}}
    sync: {name: sync, in: query, schema: &status {enum: [in-sync, unknown, out-of-sync]}}
    check: {name: check, in: query, schema: *text, description: Only where this check applies}
    status: {name: status, in: query, schema: *status, description: The status of `check`}
    reason: {name: reason, in: query, schema: *text, description: "With `check`: a reason from /causes"}
    subcloud_state: {name: state, in: query, schema: {enum: [offline, host-trouble, out-of-sync, unknown, in-sync, unmanaged]}, description: "The first of these that holds, which each subcloud also has as `state`"}
    sort: {name: sort, in: query, schema: {enum: [name, state, group]}, description: "By state, the worst comes first"}
    checks: {name: check, in: query, schema: *text, description: "Names joined by commas; default all"}
    section: {name: section, in: query, required: true,
              schema: {enum: [checks, groups, subclouds, policies, vars]}}
    rollout_state:
      name: state
      in: query
      schema: &rollout_state {enum: [running, paused, complete, failed, aborted]}
    step_state:
      name: state
      in: query
      schema: &step_state {enum: [pending, deferred, running, soaking, complete, failed, undone, skipped]}
    repostate:
      {name: repostate, in: query, schema: &repostate {enum: [Available, Applied, Committed]}}
    release: {name: release, in: query, schema: *text, description: A release such as 24.09}
    patch_status: {name: status, in: query, schema: *status, description: The status of `patching`}
    dry_run: {name: dry_run, in: query, schema: &flag {type: boolean}}
    all_rollouts: {name: all, in: query, schema: *flag,
                   description: Also automatic ones that are complete or aborted}
    prune: {name: prune, in: query, schema: *flag}
    expiry: {name: expiry, in: query, schema: &expiry {enum: [valid, expiring, expired]}}
    severity:
      {name: severity, in: query, schema: &severity {enum: [critical, major, minor, warning]}}
    alarm_id: {name: id, in: query, schema: *text, description: Such as 280.001}
    alarm_name: {name: name, in: query, schema: *text, description: Such as subcloud-offline}
    include_suppressed: {name: include_suppressed, in: query, schema: *flag}
    entity: {name: entity, in: query, schema: *text, description: The whole entity}
    event_type: {name: type, in: query, schema: *text}
    message: {name: message, in: query, schema: *text, description: "Why, for history"}
    since: {name: since, in: query, schema: *text,
            description: "RFC 3339, a date in UTC, or how long ago, such as 7d"}
    until: {name: until, in: query, schema: *text, description: As since}
    event_user: {name: user, in: query, schema: *text}
    after: {name: after, in: query, schema: {type: integer, minimum: 0}, description: A seq}
    order: {name: order, in: query, schema: {enum: [asc, desc], default: asc}}

  responses:
    Problem:
      description: An RFC 9457 problem document
      content:
        application/problem+json:
          schema:
            required: [title, status, detail]
            properties:
              title: *text
              status: &count {type: integer}
              detail: {type: string, description: The cause and the way out}
              pointer: {type: string, description: "RFC 6901: the place in the request's body"}

  schemas:
    Page:
      required: [items, total, next]
      properties:
        items: {type: array}
        total: {type: integer, description: Matches on all pages}
        next: &maybe_text {type: [string, "null"]}
    Health:
      properties: {status: {const: ok}}
    Deleted:
      properties: {deleted: *text}
    Status:
      properties:
        version: *text
        revision: *count
        epoch: *count
        subclouds: {properties: {total: *count, online: *count, offline: *count}}
        sync: &by_status {properties: {in-sync: *count, unknown: *count, out-of-sync: *count}}
        checks: {additionalProperties: *by_status}
        hosts: {properties: {available: *count, degraded: *count, failed: *count, offline: *count}}
        alarms: {properties: {critical: *count, major: *count, minor: *count, warning: *count}}
        rollouts:
          properties: {running: *count, paused: *count, complete: *count, failed: *count,
                       aborted: *count}
        audits: {properties: {pending: *count, standing: *count, lag_ms: *count}}
    SubcloudSpec:
      description: A subcloud's keys from the fleet file
      properties:
        group: *text
        access: &access {enum: [agent, starlingx, none]}
        management: *management
        address: *maybe_text
        credentials: *maybe_text
        issuer: *maybe_text
        ca: *maybe_text
        port: {type: [integer, string, "null"]}
        region: *maybe_text
        timezone: *maybe_text
        description: *maybe_text
        labels: &labels {additionalProperties: *maybe_text}
        vars: &vars {additionalProperties: *maybe_text, description: Only admins see them}
    NewSubcloud:
      $ref: "#/components/schemas/SubcloudSpec"
      required: [name]
      properties: {name: *text}
    Subcloud:
      properties:
        name: *text
        group: *text
        access: *access
        management: *management
        address: *maybe_text
        credentials: &secret_name {description: The name of a secret, type: [string, "null"]}
        issuer: *secret_name
        port: {type: [integer, "null"]}
        region: *maybe_text
        timezone: *maybe_text
        description: *maybe_text
        labels: *labels
        vars: *vars
        availability: *reachable
        sync: *status
        hosts: *count
        details: &details
          description: What a StarlingX subcloud says of itself, while it is online
          type: [object, "null"]
          required: []
          properties:
            software_version: *text
            software_version_error: *text
            alarms:
              properties: {critical: *count, major: *count, minor: *count, warnings: *count,
                           status: {enum: [OK, degraded, critical]}}
            alarms_error: *text
        checks:
          additionalProperties:
            properties:
              status: *status
              reason: *text
              host: *maybe_text
              observed_at: &time {type: [string, "null"], format: date-time}
              last_known: &last_known {enum: [in-sync, out-of-sync, null]}
    Why:
      description: Hosts and audits come worst first; those past the bound are only counted.
      properties:
        subcloud: *text
        host: *maybe_text
        availability: *reachable
        sync: *status
        details: *details
        summary: &texts {type: array, items: *text}
        hosts: {type: array, items: {$ref: "#/components/schemas/Host"}}
        hosts_total: *count
        alarms:
          type: array
          items: {$ref: "#/components/schemas/Alarm", properties: {sentences: *texts}}
        alarms_total: *count
        steps_total: *count
        steps:
          description: Of rollouts, those that are unfinished, or failed or undone with no operator's answer yet
          type: array
          items:
            $ref: "#/components/schemas/Step"
            properties: {rollout: *text, rollout_state: *rollout_state}
        audits_total: *count
        audits:
          type: array
          items:
            properties:
              check: *text
              host: *maybe_text
              status: *status
              cause: *text
              reason: *text
              expected: *maybe_text
              seen: *maybe_text
              last_known: *last_known
              observed_at: *time
              error: *maybe_text
              failures: *count
              next_try_at: *time
              advice:
                type: [string, "null"]
                description: If its fix was undone or enforcement has stopped, how to go on
              sentences: *texts
    Host:
      properties:
        name: *text
        aliases: *texts
        subcloud: *text
        address: {type: [string, "null"], description: "As declared, else where its agent calls from"}
        labels: *labels
        vars: *vars
        admin: *admin
        availability: *availability
        reasons: *texts
        networks:
          type: array
          items:
            properties:
              name: *text
              state: {enum: [unknown, good, weak, missing, lost]}
              last_heard_at: *time
        sync: *status
        joined: *flag
        connected: *flag
        read_only: *flag
        version: *maybe_text
        audits: *count
        standing_audits: *count
        last_heard_at: *time
    Alarm:
      description: reference/alarms.md lists them all.
      properties:
        id: {type: string, examples: ["280.002", "900.103", "900.104"]}
        name: {type: string, examples: [out-of-sync, rollout-failed, drift-recurring]}
        entity: *text
        subcloud: *maybe_text
        severity: *severity
        reason: *text
        repair: *text
        raised_at: *time
        suppressed: *flag
    Certificate:
      properties:
        expires_at: *time
        days_left: *count
        expiry: *expiry
        certificate: *text
        subcloud: *text
        host: *maybe_text
        check: *text
        status: {enum: [in-sync, out-of-sync, unknown]}
        reason: *text
        observed_at: *time
    Suppression:
      properties: {id: *text, name: *text, entity: *maybe_text, created_at: *time}
    Event:
      properties:
        seq: *count
        time: *time
        type: {type: string, examples: [alarm-raised, rollout-started, rollout-wave, step-undone]}
        entity: *text
        message: *text
        user: *maybe_text
    HostPatch:
      properties: {address: *maybe_text, labels: *labels, vars: *vars, admin: *admin}
    HostSpec:
      properties: {address: *text, labels: *labels, vars: *vars}
    NewHosts:
      required: [hosts]
      properties:
        hosts: {additionalProperties: {$ref: "#/components/schemas/HostSpec"}}
    Group:
      properties:
        name: *text
        subclouds: *count
        spec: &spec {type: object, description: "Readers see no content, command or variable"}
    Check:
      properties: {name: *text, kind: *text, subclouds: *by_status, spec: *spec}
    Policy:
      properties:
        name: *text
        hooks: {type: array, items: {enum: [before, after]}, description: Those that it has}
        spec: {$ref: "#/components/schemas/PolicySpec"}
    PolicySpec:
      properties:
        waves:
          description: How many are done by the end of each wave. A request may join them by commas.
          type: [array, string]
          maxItems: 16
          items: &share {type: [integer, string], description: A count or a percentage such as 10%}
        first: {type: [string, "null"], description: A selector for those that go first}
        soak: {type: string, description: How long a host must stay well after its step}
        gates: *texts
        undo: {type: boolean, description: Undo a step that fails or cannot be confirmed}
        confirm_within: *text
        max_parallel: *count
        hosts_at_once: *count
        delay: *text
        max_failures: *share
        min_available: {type: integer, description: Hosts of a subcloud that must stay in service}
        before: &hook {type: array, items: *text, description: An argv. Only admins see it, in a policy}
        after: *hook
    Exported:
      properties: {name: *text, spec: {type: [object, string], description: Text for a variable}}
    FleetFile:
      description: The fleet file as JSON, with the files that it names already read in
      properties:
        vars: *vars
        groups: {type: object}
        subclouds:
          additionalProperties:
            $ref: "#/components/schemas/SubcloudSpec"
            properties:
              hosts:
                description: If it is left out, the subcloud's hosts stay as they are
                additionalProperties: {$ref: "#/components/schemas/HostSpec"}
        checks: {type: object}
        policies: {additionalProperties: {$ref: "#/components/schemas/PolicySpec"}}
        x-contents:
          type: object
          description: >-
            Only in a dry run, for its diffs. Under the SHA-256 of each source file that is not
            stored: its text, an object with content_base64, or its size
    Diffs:
      type: array
      description: Each item has either a unified diff, or a summary that says why it has none
      items: {properties: {path: *text, diff: *text, summary: *text}}
    HostDiff:
      properties:
        subcloud: *text
        host: *text
        checks_total: *count
        checks:
          type: array
          maxItems: 256
          items:
            properties:
              check: *text
              status: *text
              reason: *text
              diffs: {$ref: "#/components/schemas/Diffs"}
    Changes:
      description: >-
        Only the dry run of an apply or a revert, and a single entry of history, have `before`,
        `after` and `diffs`. In a dry run, the first two lack the content that the diffs tell of
      type: array
      maxItems: 1000
      items:
        properties:
          section: {type: string, description: "Of the fleet file; or hosts, users and the like"}
          name: {type: string, description: A host's is SUBCLOUD/HOST}
          action: {enum: [create, change, delete]}
          keys: *texts
          before: {type: object}
          after: {type: object}
          diffs: {$ref: "#/components/schemas/Diffs"}
    Report:
      properties:
        dry_run: *flag
        revision: *count
        created: *count
        changed: *count
        deleted: *count
        unchanged: *count
        changes: {$ref: "#/components/schemas/Changes"}
        values_left_out: {type: integer, description: Changes with no room for before and after}
        kept: {type: array, items: *text, description: Spared by pruning for their joined hosts}
        warnings: {type: array, items: *text, description: Such as of checks that clash}
        lacking:
          description: From apply, the variables that checks need and some hosts have no value for
          type: array
          items: {properties: {check: *text, variable: *text, hosts: *count}}
        unpruned:
          description: When pruning, the sections that the fleet has entries of and the file lacks
          type: array
          items: *text
        enforced:
          description: From apply, the checks that it creates or changes and that have `enforce`
          type: array
          items: {properties: {check: *text, policy: *text}}
        reach:
          description: In a dry run of apply, subclouds by effect for each check affected
          type: array
          items:
            properties: {check: *text, subclouds: *count, out_of_sync: *count, in_sync: *count,
                         unknown: *count, dropped: *count,
                         cannot_apply: {type: integer, description: Hosts that it cannot be expanded for},
                         why: {type: string, description: The reason for the first of those},
                         enforce: {type: string, description: Its policy if it is enforced}}
    HistoryEntry:
      properties:
        revision: *count
        time: *time
        user: *text
        message: *text
        type: *text
        created: *count
        changed: *count
        deleted: *count
        values_left_out: {type: integer, description: Only in a single entry}
        changes: {$ref: "#/components/schemas/Changes"}
    AuditRequest:
      properties: {checks: *texts, select: *text}
    AuditTicket:
      properties:
        ticket: *text
        requested: *count
        unreachable: {type: integer, description: "Cannot be audited at present: not requested"}
    AuditProgress:
      properties:
        waiting: *count
        waiting_for:
          type: array
          maxItems: 10
          items: {properties: {subcloud: *text, host: *maybe_text, check: *text}}
        answered: *count
        unreachable: *count
        sync: *by_status
    NewRollout:
      description: Give `checks` or `all`. Each key of a policy that is present overrides the policy.
      $ref: "#/components/schemas/PolicySpec"
      properties:
        checks: *texts
        all: {type: boolean, description: Every check that has a fix and is out of sync}
        select: *maybe_text
        policy: {type: [string, "null"], description: "If left out, the one named `default`, if any"}
        plan: {type: string, description: From a dry run. The answer is 409 if it no longer holds}
        canary: *count
        force: *flag
        prestage: *flag
        finalize: *flag
        site_options: {$ref: "#/components/schemas/SiteOptions"}
        site_options_by_subcloud:
          description: For the StarlingX subclouds named, in place of site_options.
          type: object
          additionalProperties: {$ref: "#/components/schemas/SiteOptions"}
    SiteOptions:
      description: How a StarlingX subcloud updates its own hosts.
      properties:
        hosts_at_once: *count
        parallel_storage: *flag
        instance_action: {type: string, enum: [migrate, stop-start]}
        alarm_restrictions: {type: string, enum: [relaxed, strict]}
        root_subject: *text
        root_expiry: {type: string, format: date}
    StepCounts:
      properties: {pending: *count, deferred: *count, running: *count, soaking: *count,
                   complete: *count, failed: *count, undone: *count, skipped: *count}
    Rollout:
      allOf:
        - $ref: "#/components/schemas/NewRollout"
        - $ref: "#/components/schemas/StepCounts"
      properties:
        id: *text
        state: *rollout_state
        waiting_for: *maybe_text
        only_deferred: {type: boolean, description: "It runs, but all that is left is deferred"}
        total: *count
        counts: {$ref: "#/components/schemas/StepCounts"}
        user: *maybe_text
        created_at: *time
        ended_at: *time
        max_failures: {type: integer, description: A percentage is given as the count that it comes to}
        wave: {type: integer, description: "The present one, from 1"}
        failures: {type: integer, description: "Steps that failed, whether or not they were undone"}
        drained: {type: integer, description: "Failed steps whose hooks may have left their host out of service"}
        soak_left: {type: string, description: A duration; until the soaks that have begun are over}
        undoing: {type: integer, description: "Steps that are being undone, which count as running"}
        enforces: {type: boolean, description: Muster started it for checks that have `enforce`}
        warnings: {type: array, items: {type: string}, description: Only in the answer that starts it}
        superseded: {type: boolean, description: It enforced checks that have changed since}
        undoes: {type: [string, "null"], description: The id of the rollout that it undoes}
        undone_by: {type: [string, "null"], description: The id of the latest rollout that undoes it}
    NothingToDo:
      description: The request had `all`, and nothing is out of sync. No rollout was started.
      required: [nothing_to_do]
      properties: {nothing_to_do: {const: true}, dry_run: *flag, revision: *count}
    RolloutPlan:
      properties:
        plan: {type: [string, "null"], description: Its id; null for an undo}
        checks: *texts
        policy: *maybe_text
        undo: *flag
        soak: *text
        waves:
          type: array
          items:
            properties:
              number: *count
              count: *count
              names: {type: array, items: *text, maxItems: 100, description: Subclouds or hosts}
        reboots: {type: integer, description: Hosts that would reboot}
        reboots_if_needed: {type: integer, description: Hosts that would if they ask for it}
        download_bytes: {type: integer, description: From the controller; not by package managers}
        cannot_undo:
          type: array
          maxItems: 1000
          items: {properties: {name: {type: string, description: A check or a target}, why: *text}}
        dry_run: *flag
        revision: *count
        total: *count
        counts: {$ref: "#/components/schemas/StepCounts"}
        subclouds: {type: integer, description: Those with a pending step}
        least_time: {type: string, description: A duration; the soaks and delays alone}
        notes: *texts
        steps:
          type: array
          maxItems: 1000
          items: {properties: {target: *text, state: *step_state, detail: *text, wave: &wave {type: [integer, "null"]}}}
    Step:
      properties:
        target: {type: string, description: SUBCLOUD/HOST}
        subcloud: *text
        host: *text
        state: *step_state
        detail: {type: string, description: "What it does or waits for, or how it ended"}
        check: *maybe_text
        started_at: *time
        finished_at: *time
        wave: *wave
        can_undo: {type: boolean, description: Its host has the change and copies to go back to}
        output: {type: [string, "null"], description: The end of a failed fix's output; admins only}
    NewUser:
      required: [name, role]
      properties: {name: *text, role: &role {enum: [reader, admin]}}
    User:
      properties:
        name: *text
        role: *role
        created_at: *time
        token: &token {type: string, description: Only in the reply that creates it}
    Patch:
      properties:
        id: *text
        repostate: *repostate
        patchstate: {enum: [Available, Partial-Apply, Applied, Partial-Remove, Committed, n/a]}
        select: *maybe_text
        changed_at: {type: [string, "null"], description: When it was last applied or removed}
        sw_version: *text
        payload: {enum: [muster, ostree, usm, none]}
        requires: &patch_ids {type: array, items: *text}
        packages: {type: array, items: *text, description: The .deb files that a USM patch lists}
        metapackages: {type: array, items: *text, description: Those of a USM product release}
        reboot_required: *flag
        unremovable: *flag
        status: *text
        summary: *text
        description: *text
        install_instructions: *text
        warnings: *text
        size: *count
        sha256: {type: string, description: Of the file}
        content: {type: string, description: The SHA-256 of its signed members}
    PatchHost:
      properties:
        hostname: {type: string, description: "SUBCLOUD/HOST, or SUBCLOUD if it is polled"}
        subcloud: *text
        ip: *maybe_text
        status: *status
        reason: *text
        patch_current: {type: boolean, description: The status is in-sync}
        interim_state: {type: boolean, description: The status is unknown}
        patch_failed: *flag
        requires_reboot: *flag
        sw_version: *maybe_text
        state: {enum: [idle, installing, install-failed]}
    PatchIds:
      properties: {ids: *patch_ids}
    PatchesOrAll:
      description: Either `ids` or `all`, which `release` may narrow
      properties: {ids: *patch_ids, all: *flag, release: *text}
    PatchesToApply:
      $ref: "#/components/schemas/PatchesOrAll"
      properties: {select: *text}
    PatchesToRemove:
      properties: {ids: *patch_ids, even_unremovable: *flag}
    PatchReport:
      description: An upload's has only the first three
      properties:
        patches: *patch_ids
        notes: {type: array, items: *text, description: What became of each patch}
        changed: *flag
        subclouds: {type: object, description: How many now have each status of `patching`}
        dry_run: *flag
        revision: *count
    SecretValue:
      required: [value]
      properties: {value: *text}
    Secret:
      properties: {name: *text, updated_at: *time}
    Ca:
      type: object
      properties:
        phase: {enum: [idle, trust, reissue, retire]}
        compromised: {type: boolean, description: Of the latest rotation}
        since: {type: [string, "null"], format: date-time}
        error: {type: [string, "null"], description: Why the last step failed; it is tried again}
        agent_cert_lifetime: {type: string}
        pem: {type: string, description: What HTTPS clients are to trust}
        roots:
          type: array
          items:
            type: object
            properties:
              role: {enum: [next, current, previous, retired]}
              name: {type: string}
              sha256: {type: string}
              valid_from: {type: string, format: date-time}
              expires_at: {type: string, format: date-time}
        waiting:
          type: object
          description: The hosts that hold up the phase; the first 20 are named
          properties:
            total: {type: integer}
            hosts:
              type: array
              items:
                type: object
                properties: {subcloud: {type: string}, host: {type: string}, reason: {type: string}}
        offline:
          type: object
          description: Joined hosts with no link; the 20 whose certificates expire first are named
          properties:
            total: {type: integer}
            hosts:
              type: array
              items:
                type: object
                properties:
                  subcloud: {type: string}
                  host: {type: string}
                  expires_at: {type: [string, "null"], format: date-time}
                  warning: {enum: [expiring, expired, null]}
    NewJoinToken:
      description: Either `subcloud` or `group`
      properties: {subcloud: *text, group: *text, uses: *count, ttl: *text}
    JoinToken:
      properties:
        id: *text
        subcloud: *maybe_text
        group: *maybe_text
        uses: *count
        used: *count
        created_at: *time
        expires_at: *time
        token: *token
