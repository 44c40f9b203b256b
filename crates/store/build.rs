fn main() {
    // `sqlx::migrate!` cannot tell the compiler that a new file matters.
    println!("cargo:rerun-if-changed=migrations");
}
