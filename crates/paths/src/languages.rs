//! What the nodes of each grammar mean. A new language is a new entry here.
//!
//! The grammars agree on most field names (`name`, `body`, `consequence`, `alternative`), so a
//! table of node kinds is all that tells them apart.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeRole {
    Function,
    /// A class or the like, whose name goes in front of its functions'.
    Container,
    /// Its children are statements.
    Block,
    If,
    /// A binding that goes to its `alternative` when it does not match. Without one it is plain.
    Guard,
    Loop,
    Match,
    /// A match that waits until one of its arms applies.
    Select,
    Arm,
    Try,
    Catch,
    Finally,
    Return,
    Throw,
    Break,
    Continue,
    Call,
}

pub struct Language {
    extensions: &'static [&'static str],
    roles: &'static [(NodeRole, &'static [&'static str])],
    /// Calls that never return.
    pub exits: &'static [&'static str],
    /// Calls that only return when their condition holds.
    pub checks: &'static [&'static str],
    /// Whether an arm that ends in `:` goes on into the next.
    pub falls_through: bool,
    /// Whether `break` leaves a match, and not the loop around it.
    pub breaks_out_of_match: bool,
    /// Whether a function's last expression is its result.
    pub returns_its_tail: bool,
}

impl Language {
    pub fn of(path: &str) -> Option<&'static Self> {
        let extension = path.rsplit_once('.')?.1.to_lowercase();
        LANGUAGES.iter().find(|language| language.extensions.contains(&extension.as_str()))
    }

    pub fn role(&self, kind: &str) -> Option<NodeRole> {
        self.roles.iter().find_map(|(role, kinds)| kinds.contains(&kind).then_some(*role))
    }
}

/// A call that has one of these among its names is logging.
pub const LOGGERS: &[&str] = &[
    "console",
    "log",
    "logger",
    "logging",
    "slog",
    "tracing",
    "print",
    "println",
    "printf",
    "eprintln",
    "dbg",
    "debug",
    "info",
    "warn",
    "trace",
    "writeline",
];

/// A call whose last name is one of these only converts or measures a value.
pub const TRIVIAL_CALLS: &[&str] = &[
    "some",
    "ok",
    "len",
    "str",
    "int",
    "float",
    "bool",
    "string",
    "number",
    "boolean",
    "list",
    "dict",
    "set",
    "tuple",
    "make",
    "new",
    "default",
    "from",
    "into",
    "clone",
    "format",
    "sprintf",
    "vec",
    "trim",
    "strip",
    "tostring",
    "to_string",
    "to_owned",
    "tolowercase",
    "lower",
    "size",
    "length",
    "isinstance",
    "nameof",
];

use NodeRole::*;

const LANGUAGES: &[Language] = &[
    Language {
        extensions: &["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"],
        roles: &[
            (
                Function,
                &[
                    "function_declaration",
                    "generator_function_declaration",
                    "function_expression",
                    "arrow_function",
                    "method_definition",
                ],
            ),
            (Container, &["class_declaration", "abstract_class_declaration"]),
            (Block, &["statement_block"]),
            (If, &["if_statement"]),
            (Loop, &["for_statement", "for_in_statement", "while_statement", "do_statement"]),
            (Match, &["switch_statement"]),
            (Arm, &["switch_case", "switch_default"]),
            (Try, &["try_statement"]),
            (Catch, &["catch_clause"]),
            (Finally, &["finally_clause"]),
            (Return, &["return_statement"]),
            (Throw, &["throw_statement"]),
            (Break, &["break_statement"]),
            (Continue, &["continue_statement"]),
            (Call, &["call_expression"]),
        ],
        exits: &["process.exit"],
        checks: &[],
        falls_through: true,
        breaks_out_of_match: true,
        returns_its_tail: false,
    },
    Language {
        extensions: &["py"],
        roles: &[
            (Function, &["function_definition", "lambda"]),
            (Container, &["class_definition"]),
            (Block, &["block"]),
            (If, &["if_statement", "elif_clause"]),
            (Loop, &["for_statement", "while_statement"]),
            (Match, &["match_statement"]),
            (Arm, &["case_clause"]),
            (Try, &["try_statement"]),
            (Catch, &["except_clause"]),
            (Finally, &["finally_clause"]),
            (Return, &["return_statement"]),
            (Throw, &["raise_statement"]),
            (Break, &["break_statement"]),
            (Continue, &["continue_statement"]),
            (Call, &["call"]),
        ],
        exits: &["sys.exit"],
        checks: &[],
        falls_through: false,
        breaks_out_of_match: false,
        returns_its_tail: false,
    },
    Language {
        extensions: &["go"],
        roles: &[
            (Function, &["function_declaration", "method_declaration", "func_literal"]),
            (Block, &["block", "statement_list"]),
            (If, &["if_statement"]),
            (Loop, &["for_statement"]),
            (Match, &["expression_switch_statement", "type_switch_statement"]),
            (Select, &["select_statement"]),
            (Arm, &["expression_case", "type_case", "communication_case", "default_case"]),
            (Return, &["return_statement"]),
            (Break, &["break_statement"]),
            (Continue, &["continue_statement"]),
            (Call, &["call_expression"]),
        ],
        exits: &["panic", "os.Exit", "log.Fatal", "log.Fatalf"],
        checks: &[],
        falls_through: false,
        breaks_out_of_match: true,
        returns_its_tail: false,
    },
    Language {
        extensions: &["rs"],
        roles: &[
            (Function, &["function_item", "closure_expression"]),
            (Container, &["impl_item", "trait_item", "mod_item"]),
            (Block, &["block"]),
            (If, &["if_expression"]),
            (Guard, &["let_declaration"]),
            (Loop, &["for_expression", "while_expression", "loop_expression"]),
            (Match, &["match_expression"]),
            (Arm, &["match_arm"]),
            (Return, &["return_expression"]),
            (Break, &["break_expression"]),
            (Continue, &["continue_expression"]),
            (Call, &["call_expression", "macro_invocation"]),
        ],
        exits: &[
            "panic",
            "bail",
            "anyhow::bail",
            "unreachable",
            "todo",
            "unimplemented",
            "std::process::exit",
        ],
        checks: &["ensure", "anyhow::ensure"],
        falls_through: false,
        breaks_out_of_match: false,
        returns_its_tail: true,
    },
    Language {
        extensions: &["java"],
        roles: &[
            (Function, &["method_declaration", "constructor_declaration", "lambda_expression"]),
            (
                Container,
                &[
                    "class_declaration",
                    "interface_declaration",
                    "enum_declaration",
                    "record_declaration",
                ],
            ),
            (Block, &["block", "constructor_body"]),
            (If, &["if_statement"]),
            (Loop, &["for_statement", "enhanced_for_statement", "while_statement", "do_statement"]),
            (Match, &["switch_expression"]),
            (Arm, &["switch_block_statement_group", "switch_rule"]),
            (Try, &["try_statement", "try_with_resources_statement"]),
            (Catch, &["catch_clause"]),
            (Finally, &["finally_clause"]),
            (Return, &["return_statement"]),
            (Throw, &["throw_statement"]),
            (Break, &["break_statement", "yield_statement"]),
            (Continue, &["continue_statement"]),
            (Call, &["method_invocation"]),
        ],
        exits: &["System.exit"],
        checks: &[],
        falls_through: true,
        breaks_out_of_match: true,
        returns_its_tail: false,
    },
    Language {
        extensions: &["cs"],
        roles: &[
            (
                Function,
                &[
                    "method_declaration",
                    "constructor_declaration",
                    "local_function_statement",
                    "lambda_expression",
                    "accessor_declaration",
                ],
            ),
            (
                Container,
                &[
                    "class_declaration",
                    "struct_declaration",
                    "record_declaration",
                    "property_declaration",
                ],
            ),
            (Block, &["block"]),
            (If, &["if_statement"]),
            (Loop, &["for_statement", "foreach_statement", "while_statement", "do_statement"]),
            (Match, &["switch_statement", "switch_expression"]),
            (Arm, &["switch_section", "switch_expression_arm"]),
            (Try, &["try_statement"]),
            (Catch, &["catch_clause"]),
            (Finally, &["finally_clause"]),
            (Return, &["return_statement"]),
            (Throw, &["throw_statement"]),
            (Break, &["break_statement"]),
            (Continue, &["continue_statement"]),
            (Call, &["invocation_expression"]),
        ],
        exits: &["Environment.Exit"],
        checks: &[],
        falls_through: true,
        breaks_out_of_match: true,
        returns_its_tail: false,
    },
];
