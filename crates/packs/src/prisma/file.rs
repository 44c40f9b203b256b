//! Reads one Prisma schema file.

use std::ops::Range;

use reticent_syntax::Unparsable;
use reticent_syntax::{self as syntax, Walk};
use tree_sitter::Node;

pub struct File {
    pub path: String,
    /// The database, if this file has the data source.
    pub provider: Option<String>,
    pub models: Vec<Model>,
}

pub struct Model {
    pub name: String,
    pub table: String,
    pub is_ignored: bool,
    /// Of its name.
    pub range: Range<usize>,
    pub fields: Vec<Field>,
    pub keys: Vec<Key>,
}

pub struct Field {
    pub name: String,
    pub column: String,
    pub kind: String,
    pub is_optional: bool,
    pub is_ignored: bool,
    /// Whether its default gives every row the same value.
    pub has_constant_default: bool,
    /// The name in `@relation`, which is empty when there is none.
    pub relation: String,
    pub range: Range<usize>,
}

/// A primary key or a unique constraint.
pub struct Key {
    pub fields: Vec<String>,
    pub is_primary: bool,
    /// It has a `where`.
    pub is_partial: bool,
    pub range: Range<usize>,
}

impl File {
    pub(crate) fn parse(path: &str, text: &str) -> Result<Self, Unparsable> {
        let tree = syntax::parse(path, text)?;
        let mut file = Self { path: path.to_owned(), provider: None, models: Vec::new() };
        for declaration in tree.root_node().parts() {
            let [name, block] = declaration.parts()[..] else { continue };
            match declaration.kind() {
                "model_declaration" => file.models.push(model(name, block, text)),
                "datasource_declaration" => {
                    let mut settings = block.parts().into_iter().map(Walk::parts);
                    file.provider = settings.find_map(|pair| {
                        (word(*pair.first()?, text) == "provider").then(|| word(pair[1], text))
                    });
                }
                _ => {}
            }
        }
        Ok(file)
    }

    /// The models through which the client reads a table.
    pub fn models_of(&self, table: &str) -> impl Iterator<Item = &Model> {
        self.models.iter().filter(move |model| model.table == table && !model.is_ignored)
    }
}

impl Model {
    pub fn field_of(&self, column: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.column == column && !field.is_ignored)
    }
}

fn word(node: Node<'_>, text: &str) -> String {
    text[node.byte_range()].trim_matches('"').to_owned()
}

/// `@name(arguments)`
struct Attribute<'t> {
    name: String,
    arguments: Vec<Node<'t>>,
    node: Node<'t>,
    text: &'t str,
}

impl<'t> Attribute<'t> {
    fn all(parent: Node<'t>, kind: &str, text: &'t str) -> Vec<Self> {
        let attribute = |node: Node<'t>| {
            let inner = *node.parts().first()?;
            let (name, arguments) = match (inner.kind(), &inner.parts()[..]) {
                ("call_expression", [name, arguments]) => (*name, arguments.parts()),
                _ => (inner, Vec::new()),
            };
            Some(Self { name: word(name, text), arguments, node, text })
        };
        parent.parts_of_kind(kind).filter_map(attribute).collect()
    }

    fn named(&self, name: &str) -> Option<Node<'t>> {
        let pairs = self.arguments.iter().filter(|argument| argument.kind() == "type_expression");
        pairs.map(|pair| pair.parts()).find(|pair| word(pair[0], self.text) == name)?.pop()
    }

    /// The argument that may be given first and without its name.
    fn main(&self, name: &str) -> Option<Node<'t>> {
        self.arguments
            .first()
            .copied()
            .filter(|first| first.kind() != "type_expression")
            .or_else(|| self.named(name))
    }

    fn key(&self, fields: Vec<String>) -> Option<Key> {
        matches!(self.name.as_str(), "id" | "unique").then(|| Key {
            fields,
            is_primary: self.name == "id",
            is_partial: self.text[self.node.byte_range()].contains("where:"),
            range: self.node.byte_range(),
        })
    }
}

fn name_in(attributes: &[Attribute<'_>], attribute: &str) -> Option<String> {
    let found = attributes.iter().find(|found| found.name == attribute)?;
    Some(word(found.main("name")?, found.text))
}

fn model(name: Node<'_>, block: Node<'_>, text: &str) -> Model {
    let of_model = Attribute::all(block, "block_attribute_declaration", text);
    let first_name = |node: Node<'_>| {
        node.below().find(|node| node.kind() == "identifier").map(|name| word(name, text))
    };
    let compound_key = |attribute: &Attribute<'_>| {
        attribute
            .key(attribute.main("fields")?.parts().into_iter().filter_map(first_name).collect())
    };
    let mut model = Model {
        name: word(name, text),
        table: name_in(&of_model, "map").unwrap_or(word(name, text)),
        is_ignored: of_model.iter().any(|attribute| attribute.name == "ignore"),
        range: name.byte_range(),
        fields: Vec::new(),
        keys: of_model.iter().filter_map(compound_key).collect(),
    };
    for column in block.parts_of_kind("column_declaration") {
        let [name, kind, ..] = column.parts()[..] else { continue };
        let (name, attributes) = (word(name, text), Attribute::all(column, "attribute", text));
        let default = attributes
            .iter()
            .find(|attribute| attribute.name == "default")
            .and_then(|found| found.main("value"));
        model
            .keys
            .extend(attributes.iter().filter_map(|attribute| attribute.key(vec![name.clone()])));
        model.fields.push(Field {
            column: name_in(&attributes, "map").unwrap_or(name.clone()),
            kind: first_name(kind).unwrap_or_default(),
            is_optional: word(kind, text).ends_with('?'),
            is_ignored: attributes.iter().any(|attribute| attribute.name == "ignore"),
            has_constant_default: default.is_some_and(|value| value.kind() != "call_expression"),
            relation: name_in(&attributes, "relation").unwrap_or_default(),
            // The node itself can reach into the comments that follow it.
            range: column.start_byte()..attributes.last().map_or(kind, |last| last.node).end_byte(),
            name,
        });
    }
    model
}
