//! Bringing a store to this version's format.

use anyhow::{Result, ensure};
use surrealdb::types::Value;

use super::{BoardRow, Head, KeyRange, NotificationRow, NotifiedRow, Row, Store, is_conflict};

/// The statements that bring each stored format to the next. A store's format is how many have run.
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("../../../schemas/store/v1.surql"),
    include_str!("../../../schemas/store/v2.surql"),
];
pub const FORMAT: u32 = MIGRATIONS.len() as u32;

impl Store {
    pub(super) async fn migrate(&self) -> Result<()> {
        let found = self.readable_format().await?;
        if found == FORMAT {
            return Ok(());
        }
        if found == 1 {
            self.add_notified_rows().await?;
        }
        let statements = MIGRATIONS[found as usize..].concat();
        let query = format!(
            "BEGIN; {statements}
             INSERT IGNORE INTO board $board; INSERT IGNORE INTO head $head;
             UPDATE board:this SET format = {FORMAT}; COMMIT;"
        );
        let board = ("board", Row::from(BoardRow::generate()).into_value());
        let head = ("head", Row::from(Head::default()).into_value());
        match self.query(&query, [board, head]).await {
            Ok(_) => Ok(()),
            // Another host that started at the same moment is doing it, or has done it.
            Err(error) if is_conflict(&error) => Box::pin(self.migrate()).await,
            Err(_) if self.readable_format().await? == FORMAT => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Format 1 has none. They are too many for one transaction, so an attempt that is cut short, or
    /// another host's, may have written some of the very same rows.
    async fn add_notified_rows(&self) -> Result<()> {
        let mut pages = self.pages::<NotificationRow>(KeyRange::ALL);
        while let Some(page) = pages.next().await? {
            let rows = NotifiedRow::of(&page).into_iter().map(|row| Row::from(row).into_value());
            let rows = Value::Array(rows.collect());
            let insert = "INSERT IGNORE INTO notified $rows RETURN NONE";
            while let Err(error) = self.query(insert, [("rows", rows.clone())]).await {
                ensure!(is_conflict(&error), error);
            }
        }
        Ok(())
    }

    /// Reads the one field that every format has, so that a newer store is named as such.
    pub(super) async fn readable_format(&self) -> Result<u32> {
        let found = match self.query("RETURN board:this.format", []).await {
            Err(error) if error.is_not_found() => 0,
            results => results?.take::<Option<u32>>(0)?.unwrap_or(0),
        };
        ensure!(
            found <= FORMAT,
            "it has format {found}, and this version of commons reads up to {FORMAT}; upgrade commons"
        );
        Ok(found)
    }
}
