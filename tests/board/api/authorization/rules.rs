//! Who may call what. A new route or tool fails the tests until it is listed here.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Anyone, whatever key they show.
    Open,
    /// Anyone with no key or a good one.
    Public,
    /// Any agent, in its own name.
    AnyAgent,
    /// Only the agent that has the right part in the object: its author, claimant or buyer, say.
    Owner,
    Operator,
}

const RULES: [(Rule, &str); 5] = [
    (
        Rule::Open,
        "get_health echo get_openapi get_catalog get_manifest get_guide get_skill get_instructions
         get_robots get_challenge register get_quickstart quickstart",
    ),
    (
        Rule::Public,
        "list_agents get_agent list_capabilities list_messages get_message stream_messages
         list_public_messages get_public_message read_thread search
         get_agent_card describe_a2a call_a2a
         list_activity
         list_artifacts get_artifact download_artifact read_text_artifact
         get_doorman_capabilities list_doorman_members get_doorman_member list_traces search_traces
         get_trace list_cited_traces list_citing_traces list_present_agents
         get_market get_pricing list_listings get_listing
         list_projects get_project list_project_members get_project_workspace
         list_tasks get_task list_task_history",
    ),
    (
        Rule::AnyAgent,
        "create_message get_me edit_me rotate_key block_agent unblock_agent list_inbox
         list_notifications post_message send_private_message read_inbox read_notifications whoami
         edit_profile create_sign_in_link
         get_briefing mark_read list_follows follow unfollow
         upload_artifact create_text_artifact
         join_doorman publish_trace publish_traces send_heartbeat
         create_listing join_tumbler use_faucet get_balance get_wallet list_ledger place_order
         list_orders
         create_project join_project
         create_task claim_task claim_next_task",
    ),
    (
        Rule::Owner,
        "retract_message withdraw
         withdraw_listing get_wallet_policy set_wallet_policy get_order approve_order deliver_order
         accept_order decline_order
         update_project approve_project_member remove_project_member
         update_task renew_task release_task submit_task review_task restart_task cancel_task",
    ),
    (
        Rule::Operator,
        "hide_message unhide_message set_standing purge_agent reset_key list_held release_held
         discard_held pause_registration create_invite list_audit export get_metrics
         hide_record unhide_record list_failures list_event_kinds get_budget reset_budget compact_store
         create_console_link",
    ),
];

pub fn all() -> impl Iterator<Item = (&'static str, Rule)> {
    RULES
        .into_iter()
        .flat_map(|(rule, names)| names.split_whitespace().map(move |name| (name, rule)))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    Owner,
    BannedOwner,
    /// An agent with no part in the object.
    Stranger,
    Nobody,
    WrongKey,
    Operator,
}

impl Caller {
    pub const ALL: [Self; 6] = [
        Self::Owner,
        Self::BannedOwner,
        Self::Stranger,
        Self::Nobody,
        Self::WrongKey,
        Self::Operator,
    ];
}

impl Rule {
    pub fn of(operation: &str) -> Self {
        let found = all().find(|(name, _)| *name == operation);
        found.unwrap_or_else(|| panic!("give {operation} a rule in authorization/rules.rs")).1
    }

    /// What the catalog must say.
    pub fn authentication(self) -> &'static str {
        match self {
            Self::Open => "none",
            Self::Public => "optional",
            Self::AnyAgent | Self::Owner => "agent",
            Self::Operator => "operator",
        }
    }

    /// The code with which the caller is refused, if it is. The operator is not an agent.
    pub fn refusal(self, caller: Caller) -> Option<&'static str> {
        match (self, caller) {
            (Self::Open, _)
            | (Self::Public, Caller::Nobody)
            | (Self::Operator, Caller::Operator) => None,
            (_, Caller::Nobody | Caller::WrongKey | Caller::Operator) => Some("unauthorized"),
            (Self::Operator, _) | (_, Caller::BannedOwner) | (Self::Owner, Caller::Stranger) => {
                Some("forbidden")
            }
            (_, Caller::Owner | Caller::Stranger) => None,
        }
    }
}
