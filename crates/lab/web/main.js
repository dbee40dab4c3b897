// Shows one compilation at a time, and starts its views when it is first shown.
"use strict";

{
  const articles = [...document.querySelectorAll("article")];
  const chooser = /** @type {HTMLSelectElement} */ (part(document, "#compilation"));

  const showChosen = async () => {
    const [entry, article] = [chooser.selectedIndex, articles[chooser.selectedIndex]];
    articles.forEach((other) => (other.hidden = other !== article));
    if (!article || article.ariaBusy !== null) return;
    article.ariaBusy = "true";
    await new CallsView(part(article, ".calls"), /** @type {Calls} */ (await payload(`calls ${entry}`))).start();
    const code = /** @type {Code | null} */ (await payload(`code ${entry}`));
    if (code) await new GraphView(part(article, ".graph"), entry, code).start();
    article.ariaBusy = "false";
  };

  for (const button of document.querySelectorAll("nav button")) {
    button.addEventListener("click", () => part(document, button.getAttribute("data-goes-to") ?? "").scrollIntoView());
  }
  chooser.addEventListener("change", showChosen);
  void showChosen();
}
