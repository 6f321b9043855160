// Les quiz, les cases à cocher et les schémas. La progression reste dans ce navigateur.
// Chaque souvenir est rangé sous sa page et sa phrase : réordonner une leçon ne décale rien.
const storageKey = (text, page = location.pathname) => `vitrine:${page}:${text}`;
const recall = (...place) => JSON.parse(localStorage.getItem(storageKey(...place)));
const remember = (text, value) => localStorage.setItem(storageKey(text), JSON.stringify(value));
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const question = (quiz) => quiz.querySelector("p").textContent;

// L'explication attend la bonne réponse, pour laisser chercher. Ensuite, le quiz ne bouge plus.
function answer(quiz, button) {
  if (quiz.disabled) return;
  const right = button === all("button", quiz)[quiz.dataset.answer];
  button.className = right ? "right" : "wrong";
  quiz.querySelector(".quiz-verdict").textContent = right
    ? "Bonne réponse."
    : "Ce n'est pas cela\u00a0: essayez encore.";
  quiz.querySelector(".quiz-explanation").hidden = !right;
  quiz.disabled = right;
}

// Une leçon est finie quand toutes ses cases sont cochées.
function markFinished() {
  const boxes = all(".task input");
  remember("finished", boxes.length > 0 && boxes.every((box) => box.checked));
  for (const link of all(".md-nav--primary a[href]")) {
    link.classList.toggle("finished", !link.hash && recall("finished", link.pathname) === true);
  }
}

// Sur un téléphone, un schéma passe à la verticale, et défile plutôt que de rapetisser.
function fitDiagrams() {
  if (!matchMedia("(max-width: 45em)").matches) return;
  const config = JSON.stringify({
    flowchart: { useMaxWidth: false, nodeSpacing: 20 },
    sequence: { useMaxWidth: false, wrap: true, width: 120, actorMargin: 4, diagramMarginX: 5 },
  });
  document.body.classList.add("natural-diagrams");
  for (const code of all("pre.mermaid code")) {
    const upright = code.textContent.replace(/^flowchart LR/, "flowchart TD");
    code.textContent = `%%{init: ${config}}%%\n${upright}`;
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest(".quiz button");
  if (!button) return;
  const quiz = button.closest(".quiz");
  answer(quiz, button);
  const earlier = (recall(question(quiz)) ?? []).filter((text) => text !== button.textContent);
  remember(question(quiz), [...earlier, button.textContent]);
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".task input")) return;
  remember(target.labels[0].textContent, target.checked);
  markFinished();
});

document.addEventListener("DOMContentLoaded", () => {
  fitDiagrams();
  for (const quiz of all(".quiz")) {
    for (const text of recall(question(quiz)) ?? []) {
      const button = all("button", quiz).find((option) => option.textContent === text);
      if (button) answer(quiz, button);
    }
  }
  for (const box of all(".task input")) {
    box.checked = recall(box.labels[0].textContent) ?? box.checked;
  }
  markFinished();
});
