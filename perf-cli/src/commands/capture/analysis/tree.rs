//! What `EXPLAIN QUERY TREE` prints: a query with every name resolved, one node a line.

use std::collections::HashMap;

pub type NodeId = usize;

/// Several trees, so that a view's can hang below the table that stands for it.
#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
}

#[derive(Default)]
pub struct Node {
    line: String,
    pub parent: Option<NodeId>,
    pub children: Vec<NodeId>,
    /// For a column: the table, subquery, `ARRAY JOIN` or lambda that it comes from.
    pub source: Option<NodeId>,
    /// The roots of the queries that define the table which this node reads.
    pub definitions: Vec<NodeId>,
}

impl Node {
    /// `QUERY`, `FUNCTION` and the like, or a heading such as `JOIN TREE`.
    pub fn kind(&self) -> &str {
        self.line.split_once(" id: ").map_or(&self.line, |(kind, _)| kind)
    }

    /// The text after `, name: ` and before `, next: `, since a value may itself hold commas.
    pub fn between(&self, name: &str, next: &str) -> Option<&str> {
        let (_, rest) = self.line.split_once(&format!(", {name}: "))?;
        Some(rest.rsplit_once(&format!(", {next}: ")).map_or(rest, |(value, _)| value))
    }

    pub fn word(&self, name: &str) -> Option<&str> {
        self.line.rsplit_once(&format!(", {name}: "))?.1.split(", ").next()
    }

    pub fn result_type(&self) -> &str {
        self.between("result_type", "source_id").unwrap_or_default()
    }
}

impl Tree {
    /// Adds the lines of one `EXPLAIN`, and returns its root.
    pub fn add(&mut self, lines: &[String]) -> NodeId {
        let root = self.nodes.len();
        let (mut open, mut by_number) = (Vec::<(usize, NodeId)>::new(), HashMap::new());
        for text in lines {
            let (id, line) = (self.nodes.len(), text.trim_start_matches(' '));
            let indent = text.len() - line.len();
            open.truncate(open.partition_point(|(outer, _)| *outer < indent));
            let parent = open.last().map(|(_, parent)| *parent);
            parent.inspect(|parent| self.nodes[*parent].children.push(id));
            open.push((indent, id));
            if let Some((_, rest)) = line.split_once(" id: ") {
                by_number.entry(rest.split(',').next().unwrap_or(rest)).or_insert(id);
            }
            self.nodes.push(Node { line: line.trim_end().to_owned(), parent, ..Node::default() });
        }
        for node in &mut self.nodes[root..] {
            node.source = node.word("source_id").and_then(|number| by_number.get(number)).copied();
        }
        root
    }

    /// The nodes under a heading of `id`. A `LIST` stands for its items.
    pub fn under(&self, id: NodeId, heading: &str) -> &[NodeId] {
        let mut children = self.nodes[id].children.iter().map(|child| &self.nodes[*child]);
        let Some(heading) = children.find(|child| child.kind() == heading) else { return &[] };
        match heading.children[..] {
            [list] if self.nodes[list].kind() == "LIST" => &self.nodes[list].children,
            _ => &heading.children,
        }
    }

    /// The position of a column among those that a `QUERY` or a `UNION` returns.
    pub fn position(&self, query: NodeId, name: &str) -> Option<usize> {
        if let Some(first) = self.under(query, "QUERIES").first() {
            return self.position(*first, name);
        }
        // Each line is a name and a type.
        let is_named = |id: &NodeId| {
            let rest = self.nodes[*id].line.strip_prefix(name).and_then(|it| it.strip_prefix(' '));
            rest.is_some_and(|data_type| data_type.starts_with(char::is_uppercase))
        };
        self.under(query, "PROJECTION COLUMNS").iter().position(is_named)
    }

    /// The closest node above `id` that is of this kind.
    pub fn enclosing(&self, id: NodeId, kind: &str) -> Option<NodeId> {
        let mut above = std::iter::successors(self.nodes[id].parent, |id| self.nodes[*id].parent);
        above.find(|id| self.nodes[*id].kind() == kind)
    }
}
