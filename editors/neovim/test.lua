-- Edits and recompiles a program in the working directory, and checks what Neovim shows with clangd attached too.
-- Run it as `nvim --clean --headless -l test.lua CLANG CLANGD`, with thindb on PATH.

local PATIENCE_MS = 120000
local clang, clangd = assert(arg[1]), assert(arg[2])

---@param command string[]
local function run(command)
  local result = vim.system(command):wait()
  assert(result.code == 0, result.stderr)
end

---@param source string
local function compile(source)
  run({ clang, "-c", "-O2", "-g", "-flto=thin", source })
end

---@param lines string[]
local function edit_and_compile(lines)
  vim.api.nvim_buf_set_lines(0, 0, -1, true, lines)
  vim.cmd("silent write")
  compile("main.cpp")
end

---@return string[] shown Each inlay hint that is drawn and each diagnostic, after its line and byte column.
local function marks()
  local shown = {}
  for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true, type = "virt_text" })) do
    for _, chunk in ipairs(assert(mark[4]).virt_text or {}) do
      -- Neovim leaves the marks of deleted lines behind the last one, where nothing is drawn.
      if chunk[2] == "LspInlayHint" and mark[2] < vim.api.nvim_buf_line_count(0) then
        table.insert(shown, ("%d:%d %s"):format(mark[2], mark[3], chunk[1]))
      end
    end
  end
  for _, diagnostic in ipairs(vim.diagnostic.get(0)) do
    table.insert(shown, ("%d:%d %s"):format(diagnostic.lnum, diagnostic.col, diagnostic.code))
  end
  table.sort(shown)
  return shown
end

---@param expected string[]
local function expect(expected)
  local is_shown = vim.wait(PATIENCE_MS, function()
    vim.cmd.redraw()
    return vim.deep_equal(marks(), expected)
  end, 20)
  assert(is_shown, ("expected %s, but Neovim shows %s"):format(vim.inspect(expected), vim.inspect(marks())))
end

local PLAIN = { "struct Point { int x; } origin;", "int main() { return origin.x; }" }
local TROUBLED = {
  "struct Point { long x; } origin;",
  "int twice(int count);",
  "/* é */ int unused() { return 1; }",
  "int main() { /* 😀 */ return twice(origin.x); }",
}
vim.fn.writefile({ "struct Point { int x; } corner;", "int twice(int n) { return 2 * n; }" }, "lib.cpp")
vim.fn.writefile(PLAIN, "main.cpp")
compile("lib.cpp")
compile("main.cpp")
run({ "thindb", "ld", "--thinlto-index-only", "--entry=main", "main.o", "lib.o" })

vim.opt.runtimepath:append(vim.fs.dirname(arg[0]))
vim.lsp.config("clangd", { cmd = { clangd, "--background-index=false" }, filetypes = { "cpp" } })
vim.lsp.enable({ "thindb", "clangd" })
vim.cmd("silent edit main.cpp")
assert(vim.wait(PATIENCE_MS, function()
  return #vim.lsp.codelens.get({ bufnr = 0 }) == 1
end, 20), "main has no code lens")
expect({})

edit_and_compile(TROUBLED)
expect({ "0:7 odr", "2:13 dead", "3:37 count:", "3:46 imported" })

-- clangd counts in UTF-8, and thindb in UTF-16.
---@param client vim.lsp.Client
local function cursor(client)
  return vim.lsp.util.make_position_params(0, client.offset_encoding)
end
vim.api.nvim_win_set_cursor(0, { 4, assert(TROUBLED[4]:find("twice")) - 1 })
local hovers = assert(vim.lsp.buf_request_sync(0, "textDocument/hover", cursor, PATIENCE_MS))
for name, fact in pairs({ thindb = "`twice(int)`", clangd = "int twice(int count)" }) do
  local text = hovers[vim.lsp.get_clients({ name = name })[1].id].result.contents.value
  assert(text:find(fact, 1, true), text)
end

vim.api.nvim_buf_set_lines(0, 0, 0, true, { "// Not saved." })
expect({ "1:7 odr", "3:13 dead", "4:37 count:", "4:46 imported" })
vim.lsp.inlay_hint.enable(false, { bufnr = 0 })
expect({ "1:7 odr", "3:13 dead" })
vim.lsp.inlay_hint.enable(true, { bufnr = 0 })
expect({ "1:7 odr", "3:13 dead", "4:37 count:", "4:46 imported" })

-- The hints of a hidden buffer follow a build too.
local hidden = vim.api.nvim_get_current_buf()
vim.cmd("silent hide enew")
vim.fn.writefile({ "[[gnu::noinline]] int twice(int n) { return 2 * n; }" }, "lib.cpp")
compile("lib.cpp")
assert(vim.wait(PATIENCE_MS, function()
  return #vim.diagnostic.get(hidden) == 1
end, 20), "the conflict stays")
vim.api.nvim_set_current_buf(hidden)
expect({ "3:13 dead", "4:37 count:", "4:46 not imported: noinline" })

edit_and_compile(PLAIN)
expect({})
io.stdout:write("passed\n")
