use reticent_domain::describe::MAX_NODES;
use reticent_domain::diff::{Content, FileChange, FileDiff};

use super::*;

fn draw(path: &str, base: &str, head: &str) -> Vec<Graph> {
    let file =
        FileChange { path: path.into(), status: FileStatus::Modified, content: Content::Text };
    diagrams(&[SourceFile {
        diff: FileDiff { file, hunks: Vec::new() },
        base: base.into(),
        head: head.into(),
    }])
}

/// Each edge, between the labels of its nodes. A sign marks what is added, removed or changed.
fn edges(graphs: &[Graph]) -> String {
    let sign = |mark: Mark| ["", "+", "-", "~"][mark as usize];
    let of_graph = |graph: &Graph| {
        let node = |id: &str| {
            let node = graph.nodes.iter().find(|node| node.id == id).unwrap();
            format!("{}[{}]", sign(node.mark), node.label)
        };
        let lines = graph.edges.iter().map(|edge| {
            let label = edge.label.as_deref().unwrap_or_default();
            format!("{} {}{label}> {}\n", node(&edge.from), sign(edge.mark), node(&edge.to))
        });
        lines.collect::<String>()
    };
    graphs.iter().map(of_graph).collect()
}

fn new_function(path: &str, code: &str) -> String {
    edges(&draw(path, "", code)).replace('+', "")
}

#[test]
fn typescript() {
    let code = "app.post('/pay', async (order) => {
        console.log(order);
        for (const item of order.items) { if (!item.price) continue; await charge(item); }
        switch (order.kind) { case 'a': case 'b': pack(); case 'c': ship(); break; default: throw new Error('kind'); }
        try { await save(order); } catch (error) { return null; } finally { unlock(); }
    });";
    insta::assert_snapshot!(new_function("pay.ts", code));
}

#[test]
fn python() {
    let code = "class Cart:
    def pay(self, order):
        if not order:  # nothing to do
            return None
        elif order.total > 10:
            total = 10
        else:
            raise Refused(order)
        with lock(order):
            while pending():
                match poll():
                    case 'done':
                        break
                    case _:
                        wait()
";
    insta::assert_snapshot!(new_function("pay.py", code));
}

#[test]
fn go() {
    let code = "package shop
func (c *Cart) Pay(order Order) error {
	if err := check(order); err != nil {
		return err
	} else if order.Free {
		panic(\"free\")
	}
	for _, item := range order.Items {
		switch item.Kind {
		case 1, 2:
			charge(item)
		}
	}
	return nil
}";
    insta::assert_snapshot!(new_function("pay.go", code));
}

#[test]
fn rust() {
    let code = "impl Cart { fn pay(&self, order: Option<Order>) -> Result<u32> {
        let Some(order) = order else { bail!(\"none\") };
        tracing::info!(\"paying\");
        let fee = match order.kind { Kind::Card => 2, Kind::Cash if order.large => return Err(Large), _ => lookup(order)? };
        loop { if sent()? { break; } }
        Ok(fee)
    } }
    mod tests { fn helper() { if a() { b() } if c() { d() } } }";
    insta::assert_snapshot!(new_function("pay.rs", code));
}

#[test]
fn java() {
    let code = "class Cart { int pay(Order order) {
        do { poll(); } while (pending());
        switch (order.kind) { case 1: case 2: charge(order); break; }
        try (var lock = lock()) { save(order); } catch (IOException e) { throw new Failed(e); }
        return switch (order.size) { case 1 -> 5; default -> fee(order); };
    } }";
    insta::assert_snapshot!(new_function("Cart.java", code));
}

#[test]
fn c_sharp() {
    let code = "class Cart { async Task<int> Pay(Order order) {
        if (order is null) throw new ArgumentNullException(nameof(order)); else _logger.Note(order);
        foreach (var item in order.Items) { await Charge(item); }
        switch (order.Kind) { case 1: case 2: Pack(); break; default: return 0; }
        return order.Size switch { 1 => 5, _ => Fee(order) };
    } }";
    insta::assert_snapshot!(new_function("Cart.cs", code));
}

#[test]
fn old_and_new_are_one_picture() {
    let base = "def upload(file):\n  scan(file)\n  if file.size > 5 * MB:\n    raise TooLarge()\n  store(file)\n";
    let head = "def upload(file):\n  if file.size > 10 * MB:\n    raise TooLarge()\n  if file.is_video:\n    return queue(file)\n  store(file)\n";
    let graphs = draw("upload.py", base, head);
    insta::assert_snapshot!(edges(&graphs));
    assert!(graphs[0].nodes.iter().any(|node| node.was.as_deref() == Some("file.size > 5 * MB")));
}

#[test]
fn a_call_that_moves_out_of_its_guard_is_seen() {
    let base =
        "def show(user):\n  if user.is_admin:\n    audit(user)\n    reveal(user)\n  leave(user)\n";
    let head = base.replace("    reveal", "  reveal");
    assert!(edges(&draw("show.py", base, &head)).contains("[user.is_admin] +no> [reveal(user)]"));
}

#[test]
fn a_new_case_a_new_catch_and_a_call_that_passes_its_guard_are_all_drawn() {
    let switch = "function f(x) { switch (x) { case 1: a(); break; } }";
    let attempt = "def f():\n  try:\n    a()\n  except A:\n    b()\n";
    for (path, base, head) in [
        ("f.js", switch, switch.replace("break;", "break; case 2: b(); break;")),
        ("f.py", attempt, format!("{attempt}  except Exception:\n    pass\n")),
        (
            "f.js",
            "function f(u) { if (!u.admin) throw e; wipe(u); }",
            "function f(u) { wipe(u); if (!u.admin) throw e; }".into(),
        ),
        ("f.rs", "fn f(u: U) { ensure!(u.admin); wipe(u); }", "fn f(u: U) { wipe(u); }".into()),
    ] {
        assert_eq!(draw(path, base, &head).len(), 1, "{head}");
    }
}

#[test]
fn a_labelled_break_leaves_its_loop() {
    let code = "package p\nfunc f() {\nloop:\n for {\n select {\n case <-done:\n break loop\n case v := <-c:\n use(v)\n }\n }\n finish()\n}";
    let edges = new_function("f.go", code);
    assert!(edges.contains("[break loop] > [finish()]") && !edges.contains("otherwise"), "{edges}");
}

#[test]
fn what_leaves_the_branches_alone_draws_nothing() {
    let base = "function f(a) { if (a > 1) { one(a, 2); } if (a > 2) { return two(); } }";
    let wrapped = base
        .replace("one(a, 2)", "one(\n  a,\n  2,\n)")
        .replace("{ if", "{ // why\n console.log(a); if");
    for head in [
        wrapped,
        base.replace("one(a", "one(-a"),
        base.replace("f(a)", "renamed(a)"),
        base.replace("if (a > 2) {", "if (a > {"),
    ] {
        assert_eq!(edges(&draw("f.js", base, &head)), "", "{head}");
    }
}

#[test]
fn long_functions_fold_and_the_most_changed_come_first() {
    let function = |name: &str, changed: usize| {
        let step = |n: usize| {
            format!(
                "  if check_{n}({}):\n    act_{n}()\n",
                if (40..40 + changed).contains(&n) { "x" } else { "" }
            )
        };
        format!("def {name}():\n{}", (0..200).map(step).collect::<String>())
    };
    let file = |changed: [usize; 4]| {
        ["a", "b", "c", "d"]
            .iter()
            .zip(changed)
            .map(|(name, n)| function(name, n))
            .collect::<String>()
    };

    let graphs = draw("long.py", &file([0; 4]), &file([1, 150, 2, 3]));

    assert_eq!(Vec::from_iter(graphs.iter().map(|graph| &graph.title[1..2])), ["b", "d", "c"]);
    assert!(graphs.iter().all(|graph| (5..=MAX_NODES).contains(&graph.nodes.len())));
    insta::assert_snapshot!(edges(&graphs[2..]));
}

#[test]
fn a_new_case_of_a_long_switch_stands_out() {
    let reducer = |cases: usize| {
        let cases: String =
            (0..cases).map(|n| format!("case 'c{n}': return act{n}(state);\n")).collect();
        format!(
            "function reduce(state, action) {{ switch (action.type) {{ {cases} default: return state; }} }}"
        )
    };
    insta::assert_snapshot!(edges(&draw("store.js", &reducer(60), &reducer(61))));
}

#[test]
fn code_that_nests_without_end_is_no_trouble() {
    let deep = format!("function f() {{ {}x(){} }}", "if (a) {".repeat(5000), "}".repeat(5000));
    let draw =
        move || draw("deep.js", "", &deep).iter().all(|graph| graph.nodes.len() <= MAX_NODES);
    assert!(std::thread::Builder::new().stack_size(8 << 20).spawn(draw).unwrap().join().unwrap());
}
