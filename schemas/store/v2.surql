-- Stored format 2. A data folder has no value log, which SurrealKV neither checks nor reclaims, so
-- every value is in a table file. host/src/store/embedded/rewrite.rs copies a folder that has one.
-- These statements also run on a restored backup of format 1, whose tables are defined already.
-- The rows of receipt_group, and large rows of commits, are compressed: see host/src/store/table/compression.rs.

DEFINE TABLE IF NOT EXISTS receipt_group SCHEMALESS; -- by commit number; the rows of receipt move here at start
DEFINE TABLE IF NOT EXISTS probe SCHEMALESS; -- probe:this, written to test health and never backed up
DEFINE TABLE IF NOT EXISTS before_blob SCHEMALESS; -- before_blob:this, see host/src/store/embedded/padding.rs
DEFINE TABLE IF NOT EXISTS notified SCHEMALESS; -- by [agent, recipient, notification id], see host/src/store/migrate.rs
