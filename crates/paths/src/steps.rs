//! A function as the steps that matter to its control flow, in no language's syntax.

pub struct Function {
    pub name: String,
    pub parameters: String,
    pub steps: Vec<Step>,
    /// It has parsed without an error, and is not too long to draw.
    pub is_whole: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Do(String),
    /// A return, or a throw.
    Leave(String),
    Break {
        label: Option<String>,
    },
    Continue {
        label: Option<String>,
    },
    Choose {
        question: String,
        arms: Vec<Alternative>,
        takes_breaks: bool,
    },
    Repeat {
        header: String,
        body: Vec<Step>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alternative {
    pub label: String,
    pub steps: Vec<Step>,
    pub falls_through: bool,
}

pub fn arm(label: &str, steps: Vec<Step>) -> Alternative {
    Alternative { label: label.into(), steps, falls_through: false }
}

pub fn put_before_leaving(steps: &mut Vec<Step>, last: &Step) {
    for step in steps.iter_mut() {
        match step {
            Step::Choose { arms, .. } => {
                arms.iter_mut().for_each(|arm| put_before_leaving(&mut arm.steps, last))
            }
            Step::Repeat { body, .. } => put_before_leaving(body, last),
            _ => {}
        }
    }
    if let Some(place) = steps.iter().position(|step| matches!(step, Step::Leave(_))) {
        steps.insert(place, last.clone());
    }
}
