//! What only the embedded database needs: its folder, its compaction and its migration.

pub(super) mod compact;
pub(super) mod disk;
pub(super) mod folder;
pub(super) mod last_commit;
pub(super) mod padding;
pub(super) mod rewrite;
