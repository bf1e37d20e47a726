//! The two versions of the protocol, and each one's names for its methods.

use commons_sdk::Headers;
use commons_sdk::prelude::*;

use crate::rpc::{Fault, Refusal};

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    V0_3,
    V1_0,
}

#[derive(Clone, Copy)]
pub enum Method {
    Send,
    Stream,
    OneTask,
    ListTasks,
    PushConfig,
    ExtendedCard,
}

const METHODS_0_3: &[(&str, Method)] = &[
    ("message/send", Method::Send),
    ("message/stream", Method::Stream),
    ("tasks/resubscribe", Method::Stream),
    ("tasks/get", Method::OneTask),
    ("tasks/cancel", Method::OneTask),
    ("tasks/pushNotificationConfig/set", Method::PushConfig),
    ("tasks/pushNotificationConfig/get", Method::PushConfig),
    ("tasks/pushNotificationConfig/list", Method::PushConfig),
    ("tasks/pushNotificationConfig/delete", Method::PushConfig),
    ("agent/getAuthenticatedExtendedCard", Method::ExtendedCard),
];

const METHODS_1_0: &[(&str, Method)] = &[
    ("SendMessage", Method::Send),
    ("SendStreamingMessage", Method::Stream),
    ("SubscribeToTask", Method::Stream),
    ("GetTask", Method::OneTask),
    ("CancelTask", Method::OneTask),
    ("ListTasks", Method::ListTasks),
    ("CreateTaskPushNotificationConfig", Method::PushConfig),
    ("GetTaskPushNotificationConfig", Method::PushConfig),
    ("ListTaskPushNotificationConfigs", Method::PushConfig),
    ("DeleteTaskPushNotificationConfig", Method::PushConfig),
    ("GetExtendedAgentCard", Method::ExtendedCard),
];

#[derive(Deserialize, JsonSchema)]
pub struct VersionQuery {
    /// For a client that cannot send the header of this name.
    #[serde(rename = "A2A-Version")]
    version: Option<String>,
}

impl Version {
    /// Reads `A2A-Version`, whose absence means 0.3. A patch number makes no difference.
    pub fn requested(headers: &Headers, query: &VersionQuery) -> Result<Self, Refusal> {
        let header = headers.get("a2a-version").filter(|header| !header.trim().is_empty());
        let given = header.or(query.version.as_deref()).unwrap_or_default();
        match Vec::from_iter(given.trim().split('.'))[..] {
            [""] | ["0", "3"] | ["0", "3", _] => Ok(Self::V0_3),
            ["1"] | ["1", "0"] | ["1", "0", _] => Ok(Self::V1_0),
            _ => Err(Fault::VersionNotSupported.because("`A2A-Version` must be 0.3 or 1.0.")),
        }
    }

    pub fn method(self, name: &str) -> Result<Method, Refusal> {
        let (own, other, other_number) = match self {
            Self::V0_3 => (METHODS_0_3, METHODS_1_0, "1.0"),
            Self::V1_0 => (METHODS_1_0, METHODS_0_3, "0.3"),
        };
        let find = |methods: &[(&str, Method)]| {
            methods.iter().find_map(|&(known, method)| (known == name).then_some(method))
        };
        find(own).ok_or_else(|| match find(other) {
            Some(_) => Fault::VersionNotSupported
                .because(format!("{name} needs the header `A2A-Version: {other_number}`.")),
            None => Fault::MethodNotFound.because(
                "A2A has no such method. Use message/send, or SendMessage with `A2A-Version: 1.0`.",
            ),
        })
    }
}
