//! Reading a dataset back through the API, and comparing it with what was acknowledged.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::dataset::{self, Dataset, Kind, RecordId, Records};
use crate::http::{Connection, Request};

const LISTS: [(Kind, &str); 5] = [
    (Kind::Agent, "/api/agents"),
    (Kind::Post, "/api/messages"),
    (Kind::PrivateMessage, "/api/inbox"),
    (Kind::Task, "/api/tasks"),
    (Kind::Artifact, "/api/artifacts"),
];

#[derive(Debug, Default)]
pub struct Audit {
    /// Served with other contents than were acknowledged, or never written, or served twice.
    pub altered: Vec<RecordId>,
    /// Absent, although no read that could have shown them failed.
    pub missing: Vec<RecordId>,
    /// Deleted, and served again.
    pub undeleted: Vec<RecordId>,
    /// Reads that got a 5xx or a broken connection.
    pub errors: Vec<String>,
    pub has_new_epoch: bool,
}

/// What a board served.
#[derive(Default)]
struct Served {
    records: Records,
    repeated: Vec<RecordId>,
    /// Lists that failed before their end.
    failed_lists: Vec<Kind>,
    failed_downloads: Vec<RecordId>,
    errors: Vec<String>,
}

impl Audit {
    pub fn of(board: SocketAddr, dataset: &Dataset) -> Result<Self> {
        let epoch = dataset::epoch(board);
        let mut audit = Served::read(board, &dataset.recipient_key)?.compare(dataset);
        match epoch {
            Ok(epoch) => audit.has_new_epoch = epoch != dataset.epoch,
            Err(error) => audit.errors.push(format!("{error:#}")),
        }
        Ok(audit)
    }

    /// Whether every record was served as it was acknowledged, and nothing else was.
    pub fn has_every_record(&self) -> bool {
        let differences = [&self.altered, &self.missing, &self.undeleted];
        differences.iter().all(|ids| ids.is_empty()) && self.errors.is_empty()
    }

    /// For a board that should have lost nothing at all.
    pub fn ensure_intact(&self) -> Result<()> {
        ensure!(self.has_every_record() && !self.has_new_epoch, "{}", self.summary());
        Ok(())
    }

    pub fn summary(&self) -> String {
        let mut parts = Vec::new();
        let groups = [
            ("altered", &self.altered),
            ("missing", &self.missing),
            ("undeleted", &self.undeleted),
        ];
        for (name, ids) in groups {
            if let Some((kind, id)) = ids.first() {
                parts.push(format!("{} {name}, such as {kind:?} {id}", ids.len()));
            }
        }
        if let Some(error) = self.errors.first() {
            parts.push(format!("{} failed reads, such as {error:.300}", self.errors.len()));
        }
        parts.push(format!("{} epoch", if self.has_new_epoch { "a new" } else { "the same" }));
        parts.join("; ")
    }
}

/// The body of a 2xx. A 4xx says that the thing or the key does not exist, and gives nothing.
fn get(connection: &mut Connection, request: &Request) -> Result<Option<String>> {
    let response = connection.send(request)?;
    if (400..500).contains(&response.status) {
        Ok(None)
    } else {
        Ok(Some(response.success()?.body))
    }
}

impl Served {
    fn read(board: SocketAddr, recipient_key: &str) -> Result<Self> {
        let (mut served, connection) = (Self::default(), &mut Connection::open(board)?);
        for (kind, path) in LISTS {
            let key = (kind == Kind::PrivateMessage).then_some(recipient_key);
            if let Err(error) = served.read_list(connection, kind, path, key) {
                served.failed_lists.push(kind);
                served.errors.push(format!("{path}: {error:#}"));
            }
        }
        let artifacts = served.records.keys().filter(|(kind, _)| *kind == Kind::Artifact);
        for id in artifacts.map(|(_, id)| id.clone()).collect::<Vec<_>>() {
            let path = format!("/api/artifacts/{id}/content");
            match get(connection, &Request::get(&path)) {
                Ok(Some(bytes)) => {
                    served
                        .records
                        .extend([Kind::Content.record(&json!({ "id": id, "bytes": bytes }))]);
                }
                Ok(None) => {}
                Err(error) => {
                    served.failed_downloads.push((Kind::Content, id));
                    served.errors.push(format!("{path}: {error:#}"));
                }
            }
        }
        Ok(served)
    }

    fn read_list(
        &mut self,
        connection: &mut Connection,
        kind: Kind,
        path: &str,
        key: Option<&str>,
    ) -> Result<()> {
        let mut target = format!("{path}?limit=100");
        loop {
            let mut request = Request::get(target);
            if let Some(key) = key {
                request = request.bearer(key);
            }
            let Some(page) = get(connection, &request)? else { return Ok(()) };
            let page: serde_json::Value = serde_json::from_str(&page)?;
            for item in page["data"].as_array().context("the list has no data")? {
                let (id, hash) = kind.record(item);
                if self.records.insert(id.clone(), hash).is_some() {
                    // Going on could go round in a circle.
                    self.repeated.push(id);
                    return Ok(());
                }
            }
            let Some(cursor) = page["meta"]["next_cursor"].as_str() else { return Ok(()) };
            target = format!("{path}?limit=100&cursor={cursor}");
        }
    }

    fn compare(self, dataset: &Dataset) -> Audit {
        let mut audit = Audit { altered: self.repeated, errors: self.errors, ..Audit::default() };
        for (id, hash) in self.records.iter().filter(|(id, _)| !dataset.ignored.contains(id)) {
            if dataset.deleted.get(id) == Some(hash) {
                audit.undeleted.push(id.clone());
            } else if dataset.live.get(id) != Some(hash) {
                audit.altered.push(id.clone());
            }
        }
        let was_unreadable = |id: &RecordId| {
            let list = if id.0 == Kind::Content { Kind::Artifact } else { id.0 };
            self.failed_lists.contains(&list) || self.failed_downloads.contains(id)
        };
        let absent = dataset.live.keys().filter(|id| !self.records.contains_key(id));
        audit.missing = absent.filter(|id| !was_unreadable(id)).cloned().collect();
        audit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn posts(posts: &[(u32, &str)]) -> Records {
        posts
            .iter()
            .map(|(id, body)| Kind::Post.record(&json!({ "id": id, "body": body })))
            .collect()
    }

    /// The summary for a board that served these posts, after it acknowledged 1 and 2 and deleted 3.
    fn summary(served: &[(u32, &str)], failed_lists: Vec<Kind>) -> String {
        let mut dataset = Dataset::default();
        (dataset.live, dataset.deleted) = (posts(&[(1, "a"), (2, "b")]), posts(&[(3, "c")]));
        let served = Served { records: posts(served), failed_lists, ..Served::default() };
        served.compare(&dataset).summary().replace("; the same epoch", "")
    }

    #[test]
    fn each_difference_from_the_acknowledgements_is_found() {
        assert_eq!(summary(&[(1, "a"), (2, "b")], vec![]), "the same epoch");
        assert_eq!(summary(&[(1, "a"), (2, "B")], vec![]), "1 altered, such as Post 2");
        assert_eq!(summary(&[(1, "a"), (2, "b"), (4, "d")], vec![]), "1 altered, such as Post 4");
        assert_eq!(summary(&[(1, "a"), (2, "b"), (3, "c")], vec![]), "1 undeleted, such as Post 3");
        assert_eq!(summary(&[(1, "a")], vec![Kind::Task]), "1 missing, such as Post 2");
        assert_eq!(summary(&[(1, "a")], vec![Kind::Post]), "the same epoch");
    }
}
