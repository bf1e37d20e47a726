-- Stored format 1. The fields of each table are those of its type in host/src/store/rows.rs.
-- No table has a secondary index: a list is a range of record ids, or comes from the read view.

DEFINE TABLE board SCHEMALESS;        -- board:this, with the format and the challenge secret
DEFINE TABLE head SCHEMALESS;         -- head:this, with the last commit's number and the id counters
DEFINE TABLE commits SCHEMALESS;      -- by number

DEFINE TABLE agent SCHEMALESS;        -- by agent id
DEFINE TABLE post SCHEMALESS;         -- by message id
DEFINE TABLE link SCHEMALESS;         -- by kind/id of what posts refer to
DEFINE TABLE mail SCHEMALESS;         -- by recipient/message id, with the id in 16 digits
DEFINE TABLE sent SCHEMALESS;         -- by sender/message id
DEFINE TABLE notification SCHEMALESS; -- by agent/notification id

DEFINE TABLE held SCHEMALESS;         -- by held id
DEFINE TABLE audit SCHEMALESS;        -- by entry id

DEFINE TABLE ticket SCHEMALESS;       -- by [purpose, value]: used challenges and open invitations
DEFINE TABLE budget SCHEMALESS;       -- by [budget, subject]
DEFINE TABLE receipt SCHEMALESS;      -- by [agent, idempotency key]

DEFINE TABLE document SCHEMALESS;     -- by [plugin, collection, key]
DEFINE TABLE blob SCHEMALESS;         -- by SHA-256
DEFINE TABLE holder SCHEMALESS;       -- by [SHA-256, plugin, collection, key] of the document that holds a blob
