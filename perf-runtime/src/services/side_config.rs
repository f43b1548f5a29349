//! What the services add to the configuration of a side that we start.

use std::collections::BTreeMap;

use roxmltree::Document;
#[cfg(feature = "s3")]
use rusty_s3::Credentials;

use crate::side::xml_text;

/// The elements to add under the root, each as its name and its content.
#[derive(Clone, Default)]
pub struct Additions(BTreeMap<&'static str, String>);

impl Additions {
    #[cfg(feature = "s3")]
    pub fn collection(&mut self, name: &str, url: &str, keys: &Credentials) {
        self.add("named_collections", element(name, &(leaf("url", url) + &credentials(keys))));
    }

    /// Lets a URL that starts with `url` go without keys.
    #[cfg(feature = "s3")]
    pub fn keys_for(&mut self, name: &str, url: &str, keys: &Credentials) {
        self.add("s3", element(name, &(leaf("endpoint", url) + &credentials(keys))));
    }

    /// Adds a Keeper of one node inside the server, and what replicated tables need to use it.
    /// Its files go to the server's own data folder.
    pub fn keeper(&mut self, [client, raft, interserver]: [u16; 3]) {
        const HOST: &str = "127.0.0.1";
        let member = leaf("id", "1") + &leaf("hostname", HOST) + &leaf("port", raft);
        let keeper = [
            leaf("tcp_port", client),
            leaf("server_id", "1"),
            element("raft_configuration", &element("server", &member)),
        ];
        self.add("keeper_server", keeper.concat());
        self.add("zookeeper", element("node", &(leaf("host", HOST) + &leaf("port", client))));
        self.add("interserver_http_port", interserver.to_string());
        self.add("interserver_http_host", HOST.into());
        // Raft listens on every address unless this is set.
        self.add("interserver_listen_host", HOST.into());
        self.add("macros", leaf("shard", "s1") + &leaf("replica", "r1"));
    }

    pub fn extend(&mut self, more: Additions) {
        more.0.into_iter().for_each(|(name, content)| self.add(name, content));
    }

    /// ClickHouse reads only the first element of a name, so ours go inside the user's where they
    /// have one. What they set themselves stays as it is.
    pub fn added_to(&self, users: &str) -> String {
        let mut config = users.to_owned();
        for (name, content) in &self.0 {
            config = merged(&config, name, content).unwrap_or(config + &element(name, content));
        }
        config
    }

    fn add(&mut self, name: &'static str, content: String) {
        self.0.entry(name).or_default().push_str(&content);
    }
}

/// Whether the user's configuration has an element of one of these names.
pub fn defines(users: &str, names: &[&str]) -> bool {
    let wrapped = element("root", users);
    Document::parse(&wrapped).is_ok_and(|config| {
        config.descendants().any(|node| names.contains(&node.tag_name().name()))
    })
}

fn merged(config: &str, name: &str, content: &str) -> Option<String> {
    let (wrapped, content) = (element("root", config), element("root", content));
    let (theirs, ours) = (Document::parse(&wrapped).ok()?, Document::parse(&content).ok()?);
    let section = theirs.root_element().children().find(|node| node.has_tag_name(name))?;
    let is_new = |new: &roxmltree::Node<'_, '_>| {
        new.is_element() && !section.children().any(|old| old.tag_name() == new.tag_name())
    };
    let new = ours.root_element().children().filter(is_new);
    let new: String = new.map(|node| &content[node.range()]).collect();
    let mut merged = wrapped.clone();
    match section.last_child() {
        Some(last) => merged.insert_str(last.range().end, &new),
        None => merged.replace_range(section.range(), &element(name, &new)),
    }
    Some(merged.strip_prefix("<root>")?.strip_suffix("</root>")?.to_owned())
}

#[cfg(feature = "s3")]
fn credentials(keys: &Credentials) -> String {
    let values = [
        ("access_key_id", Some(keys.key())),
        ("secret_access_key", Some(keys.secret())),
        ("session_token", keys.token()),
    ];
    // A server leaves a copy of its configuration among its data, which --data keeps.
    let hidden = |(name, value): (&str, Option<&str>)| {
        Some(format!("<{name} hide_in_preprocessed=\"true\">{}</{name}>", xml_text(value?)))
    };
    values.into_iter().filter_map(hidden).collect()
}

fn leaf(name: &str, text: impl ToString) -> String {
    element(name, &xml_text(&text.to_string()))
}

fn element(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text of every element at this path.
    fn texts(config: &str, path: &str) -> Vec<String> {
        let wrapped = element("root", config);
        let config = Document::parse(&wrapped).unwrap();
        let nodes = path.split('/').fold(vec![config.root_element()], |nodes, name| {
            let children = nodes.iter().flat_map(|node| node.children());
            children.filter(|node| node.has_tag_name(name)).collect()
        });
        nodes.iter().map(|node| node.text().unwrap_or("").to_owned()).collect()
    }

    #[test]
    #[cfg(feature = "s3")]
    fn our_collections_join_the_users_and_keys_stay_text() {
        let mut additions = Additions::default();
        additions.collection("perf_s3", "http://s/", &Credentials::new("k", "<a>&]]>"));
        let own = "<named_collections><own><url>u</url></own></named_collections>";
        for users in ["", "<named_collections/>", own] {
            let config = additions.added_to(users);
            assert_eq!(texts(&config, "named_collections").len(), 1, "{config}");
            assert_eq!(texts(&config, "named_collections/perf_s3/secret_access_key"), ["<a>&]]>"]);
        }
        assert_eq!(texts(&additions.added_to(own), "named_collections/own/url"), ["u"]);
    }

    #[test]
    fn keeper_is_on_loopback_and_leaves_the_users_values() {
        let mut additions = Additions::default();
        additions.keeper([1, 2, 3]);
        let config = additions.added_to("<macros><shard>mine</shard></macros>");
        assert_eq!(texts(&config, "zookeeper/node/port"), texts(&config, "keeper_server/tcp_port"));
        assert_eq!(texts(&config, "interserver_listen_host"), ["127.0.0.1"]);
        assert_eq!(texts(&config, "macros/shard"), ["mine"]);
        assert_eq!(texts(&config, "macros/replica"), ["r1"]);
    }
}
